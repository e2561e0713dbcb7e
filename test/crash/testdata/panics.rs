mod ledger {
    pub struct Book(pub *mut u32);

    impl Book {
        #[inline(never)]
        pub fn post(&self, amount: u32) {
            unsafe { self.0.write_volatile(amount) } // @post
        }
    }
}

#[inline(never)]
fn descend(depth: u64) -> u64 {
    let room = std::hint::black_box([depth; 16]);
    if depth == u64::MAX { 0 } else { descend(depth + 1) + room[3] }
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("write") => ledger::Book(std::hint::black_box(8 as *mut u32)).post(7), // @write
        Some("overflow") => println!("{}", descend(0)),
        _ => panic!("out of balance"), // @panic
    }
    println!("balanced");
}
