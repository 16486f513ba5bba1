//! contend: the threads `mutex` and `rwlock` wait for locks, and print their names, the
//! nanoseconds that they waited, and those that they spent in line for a CPU.
//! Meanwhile, the threads idle-* wait for work that never comes.
use std::sync::{mpsc, Condvar, Mutex, RwLock};
use std::thread::{self, Builder, JoinHandle};
use std::time::{Duration, Instant};

static MUTEX: Mutex<()> = Mutex::new(());
static RWLOCK: RwLock<()> = RwLock::new(());
static IDLE: Mutex<()> = Mutex::new(());
static CONDITION: Condvar = Condvar::new();

fn spawn(name: &'static str, wait: fn()) -> JoinHandle<String> {
    let body = move || {
        let start = Instant::now();
        wait();
        let waited = start.elapsed().as_nanos();
        let times = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
        format!("{} {} {}", name, waited, times.split(' ').nth(1).unwrap())
    };
    Builder::new().name(name.into()).spawn(body).unwrap()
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
