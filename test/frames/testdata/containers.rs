// Rust's containers. A comment of the form "name = value" gives what a report must show.
#![allow(dead_code, unused_variables)]

use std::cell::{Cell, RefCell};
use std::collections::*;
use std::rc::Rc;
use std::sync::{atomic::*, Arc, Mutex, RwLock};

#[derive(Debug)]
struct Link { n: i32, next: Option<Box<Link>> }

fn crash(link: &Link, object: &dyn std::fmt::Debug) {
    // link = ADDRESS -> {n = 1, next = Some(Box ADDRESS -> {n = 2, next = None})}
    // object = ADDRESS -> containers::Link {n = 1, next = Some(Box ADDRESS -> {n = 2, next = None})}
    unsafe { std::ptr::write_volatile(8 as *mut u8, 1) }
}

fn main() {
    let hashed = HashMap::from([("k", 1u8)]);            // hashed = HashMap of length 1 = {["k"] = 1}
    let blank = HashMap::<u8, u8>::new();                // blank = HashMap of length 0 = {}
    let single = HashSet::from([7u64]);                  // single = HashSet of length 1 = {7}
    let sorted = BTreeMap::from([(2, "b"), (1, "a")]);   // sorted = BTreeMap of length 2 = {[1] = "a", [2] = "b"}
    let bare = BTreeMap::<u8, u8>::new();                // bare = BTreeMap of length 0 = {}
    let deep: BTreeSet<u16> = (1..15).collect();         // deep = BTreeSet of length 14 = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14}
    let mut ring = VecDeque::with_capacity(4);           // ring = VecDeque of length 3 = {0, 1, 2}
    ring.extend([1, 2]);
    ring.push_front(0);
    let chain = LinkedList::from([1, 2]);                // chain = LinkedList of length 2 = {1, 2}
    let heap = BinaryHeap::from([1, 9]);                 // heap = BinaryHeap of length 2 = {9, 1}
    let boxed = Box::new(5);                             // boxed = Box ADDRESS -> 5
    let word: Box<str> = "word".into();                  // word = "word"
    let row: Box<[i32]> = Box::new([1, 2]);              // row = {1, 2}
    let counted = Rc::new(RefCell::new(3));              // counted = Rc (strong 1, weak 1) ADDRESS -> RefCell (borrowed mutably): 3
    let borrow = counted.borrow_mut();                   // borrow = RefMut ADDRESS -> 3
    let weak = Rc::downgrade(&counted);                  // weak = Weak (strong 1, weak 1) ADDRESS -> RefCell (borrowed mutably): 3
    let gone = Rc::downgrade(&Rc::new(1));               // gone = Weak (expired, weak 1) ADDRESS
    let never = std::rc::Weak::<u8>::new();              // never = Weak (empty)
    let name: Arc<str> = "name".into();                  // name = Arc (strong 1, weak 0) ADDRESS -> "name"
    let part: Rc<[u32]> = Rc::new([4, 5]);               // part = Rc (strong 1, weak 0) ADDRESS -> {4, 5}
    let shared = Arc::new(Mutex::new(vec![1]));          // shared = Arc (strong 1, weak 0) ADDRESS -> Mutex (locked): {1}
    let guard = shared.lock().unwrap();                  // guard = MutexGuard ADDRESS -> {1}
    let free = RwLock::new(2);                           // free = RwLock: 2
    let cell = Cell::new(6);                             // cell = 6
    let counter = AtomicI32::new(-4);                    // counter = -4
    let ready = AtomicBool::new(true);                   // ready = true
    let path = std::path::PathBuf::from("/tmp");         // path = "/tmp"
    let borrowed = path.as_path();                       // borrowed = "/tmp"
    let owned = std::ffi::CString::new("c").unwrap();    // owned = "c"
    let lent = owned.as_c_str();                         // lent = "c"
    let done: Result<(), u8> = Ok(());                   // done = Ok(())
    let missing = std::fs::read("/no/such").unwrap_err(); // missing = {repr = Os(2)}
    let late = std::io::Error::from(std::io::ErrorKind::TimedOut); // late = {repr = Simple(std::io::error::ErrorKind::TimedOut)}
    let first = Link { n: 1, next: Some(Box::new(Link { n: 2, next: None })) };
    crash(&first, &first);
}
