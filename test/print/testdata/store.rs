// See shop.cpp for the lines at the end.
#![allow(dead_code)]
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;

mod limits {
    pub static MOST: u32 = 250;
}
static HITS: AtomicUsize = AtomicUsize::new(6);
thread_local!(static DEPTH: Cell<i32> = const { Cell::new(0) });

#[derive(Clone, Copy)]
enum State { Idle, Busy }
enum Shape { Dot, Circle { radius: f64 } }
struct Entry { value: i32, pair: (u8, (char, bool)) }

struct Store {
    names: Vec<String>,
    counts: HashMap<String, u64>,
    ordered: BTreeMap<i32, &'static str>,
    shared: Rc<RefCell<Entry>>,
    boxed: Box<Entry>,
    maybe: Option<Entry>,
    state: State,
    shape: Shape,
}

impl Store {
    fn fetch(&self, index: usize, bytes: &[u8]) -> &str {
        black_box((&limits::MOST, &HITS, bytes));
        DEPTH.set(3);
        if black_box(index) > 1 {
            std::process::abort();
        }
        &self.names[index]
    }
}

fn main() {
    let entry = |value| Entry { value, pair: (200, ('x', true)) };
    let store = Store {
        names: vec!["ann".to_string(), "bob".to_string()],
        counts: HashMap::from([("a".to_string(), 1), ("b".to_string(), 2)]),
        ordered: BTreeMap::from([(-1, "minus"), (4, "four")]),
        shared: Rc::new(RefCell::new(entry(1))),
        boxed: Box::new(entry(2)),
        maybe: Some(entry(3)),
        state: State::Busy,
        shape: Shape::Circle { radius: 0.5 },
    };
    store.fetch(5, &[9, 8]);
}

//? index ==> 5
//? index < self.names.len() ==> false
//? self.names[1] ==> "bob"
//? self.counts["b"] ==> 2
//? self.ordered[-1] ==> "minus"
//? self.shared.value + self.boxed.value * self.maybe.value ==> 7
//? (*self.boxed).pair.1.0 ==> 120 'x'
//? self.maybe.0.pair.0 + 100 ==> 300
//? self.boxed.pair.0 as i8 ==> -56
//? !self.boxed.pair.1.1 ==> false
//? self.state == State::Busy ==> true
//? self.shape.radius ==> 0.5
//? bytes[1] ==> 8
//? store.names[0] == "ann" ==> true
//? limits::MOST + crate::limits::MOST + MOST ==> 750
//? HITS + 1_000u32 ==> 1006
//? DEPTH + 0 ==> 3
//? sizeof(Entry) ==> 16
//? self.name ==> !*did you mean `names`*
