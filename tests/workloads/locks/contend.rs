//! contend: the threads `mutex` and `rwlock` wait for locks, and print their names, the
//! nanoseconds that they waited, and those that they spent in line for a CPU.
//! Meanwhile, the threads idle-* wait for work that never comes.
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{mpsc, Condvar, Mutex, RwLock};
use std::thread::{self, Builder, JoinHandle};
use std::time::{Duration, Instant};

static MUTEX: Mutex<()> = Mutex::new(());
static RWLOCK: RwLock<()> = RwLock::new(());
static IDLE: Mutex<()> = Mutex::new(());
static CONDITION: Condvar = Condvar::new();
static HAS_STARTED: AtomicBool = AtomicBool::new(false);

/// Threads that start at the same time would contend for the standard library's own locks.
fn spawn(name: &'static str, wait: fn()) -> JoinHandle<String> {
    let body = move || {
        HAS_STARTED.store(true, Ordering::SeqCst);
        let start = Instant::now();
        wait();
        let waited = start.elapsed().as_nanos();
        let times = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
        format!("{} {} {}", name, waited, times.split(' ').nth(1).unwrap())
    };
    let thread = Builder::new().name(name.into()).spawn(body).unwrap();
    while !HAS_STARTED.swap(false, Ordering::SeqCst) {
        thread::sleep(Duration::from_millis(1));
    }
    thread
}

fn main() {
    // The condition's counter is now 2, as the word of a contended mutex is.
    CONDITION.notify_one();
    CONDITION.notify_one();
    spawn("idle-condition", || drop(CONDITION.wait(IDLE.lock().unwrap())));
    spawn("idle-park", thread::park);
    spawn("idle-channel", || {
        let (_sender, receiver) = mpsc::channel::<()>();
        receiver.recv().unwrap()
    });
    let held = (MUTEX.lock(), RWLOCK.write());
    let waiters = [spawn("mutex", || drop(MUTEX.lock())), spawn("rwlock", || drop(RWLOCK.read()))];
    thread::sleep(Duration::from_millis(300));
    drop(held);
    for waiter in waiters {
        println!("{}", waiter.join().unwrap());
    }
}
