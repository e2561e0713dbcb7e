// Each mode lets a panic end the program, or not, in one way.
use std::panic::{catch_unwind, panic_any, resume_unwind};
use std::process::ExitCode;
use std::thread;

#[inline(never)]
fn origin(id: usize) {
    if id > 0 {
        panic!("no order {} in the ledger", id); // @origin
    }
}

#[inline(never)]
fn literal(id: usize) {
    if id > 0 {
        panic!("out of stock"); // @literal
    }
}

#[inline(never)]
fn custom(id: usize) {
    if id > 0 {
        panic_any((id, usize::MAX, 1usize << 20)); // @custom
    }
}

#[inline(never)]
fn other(id: usize) {
    assert!(catch_unwind(|| panic!("no order {} in the ledger", id + 1)).is_err());
}

#[inline(never)]
fn deep(levels: usize, id: usize) -> u8 {
    let room = [levels as u8; 1000];
    if levels == 0 {
        origin(id);
        return 0;
    }
    deep(levels - 1, id) ^ unsafe { std::ptr::read_volatile(&room) }[id]
}

struct PanicsInDrop;

impl Drop for PanicsInDrop {
    fn drop(&mut self) {
        thread::spawn(|| other(7)).join().unwrap();
    }
}

fn main() -> ExitCode {
    let id = std::env::args().count();
    std::panic::set_hook(Box::new(|_| {}));
    other(id);
    match std::env::args().nth(1).unwrap().as_str() {
        "direct" => origin(id),
        "literal" => literal(id),
        "custom" => custom(id),
        "deep" => drop(deep(200, id)),
        "not_the_last" => {
            let _guard = PanicsInDrop;
            origin(id)
        }
        "join" => {
            let failed = thread::spawn(move || origin(id)).join();
            let _ = thread::spawn(move || literal(id)).join();
            failed.unwrap()
        }
        "resume" => {
            let payload = thread::spawn(move || origin(id)).join().unwrap_err();
            (0..2000).for_each(other);
            resume_unwind(payload)
        }
        "twice" => {
            let passes_on = move || resume_unwind(catch_unwind(|| origin(id)).unwrap_err());
            thread::spawn(passes_on).join().expect("the worker failed")
        }
        "resume_new" => {
            let _ = catch_unwind(|| custom(id));
            resume_unwind(Box::new((id + 1, usize::MAX, 1usize << 20)))
        }
        "caught_then_returns" => {
            let _ = catch_unwind(|| origin(id));
            return ExitCode::from(101);
        }
        "caught_then_exits" => {
            let _ = catch_unwind(|| deep(200, id));
            let _ = thread::spawn(move || origin(id)).join();
            std::process::exit(101)
        }
        _ => {}
    }
    ExitCode::SUCCESS
}
