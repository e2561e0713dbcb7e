// Each argument is a way for a Rust program to end with something to say.
use std::{env, panic, process};

struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("while dropping {}", env::args().count());
    }
}

#[inline(never)]
extern "C" fn callback(n: usize) {
    if n > 0 {
        panic!("callback got {}", n);
    }
}

fn main() {
    let n = env::args().count();
    match env::args().nth(1).unwrap().as_str() {
        "static" => panic!("the ledger is closed"),
        "formatted" => panic!("account {} is überdrawn", n),
        "unwrap" => drop(env::args().nth(9).unwrap()),
        "result" => drop("x".repeat(n).parse::<u8>().expect("a port")),
        "index" => println!("{}", vec![1, 2][n + 5]),
        "overflow" => println!("{}", 254 + n as u8),
        "any" => panic::panic_any((n, n)),
        "hook" => {
            panic::set_hook(Box::new(|info| {
                eprintln!("{}", info);
                process::abort()
            }));
            panic!("hooked {}", n)
        }
        "thread" => drop(std::thread::spawn(move || panic!("worker {}", n)).join()),
        "extern" => callback(n),
        "drop" => {
            let _bomb = Bomb;
            panic!("first {}", n)
        }
        "caught" => {
            let _ = panic::catch_unwind(|| panic!("forgiven {}", n));
            process::abort()
        }
        "allocation" => {
            let huge = Vec::<u8>::with_capacity(n << 60);
            println!("{:p}", huge.as_ptr())
        }
        _ => {}
    }
}
