//! contend: the threads `mutex` and `rwlock` wait for locks, and print their names and the
//! nanoseconds that they waited. Meanwhile, the threads idle-* wait for work that never comes.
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
        format!("{} {}", name, start.elapsed().as_nanos())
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
