use std::panic;

#[inline(never)]
fn parse(text: &str) -> u32 {
    text.parse().expect("a number")
}

#[inline(never)]
fn sum(texts: &[&str]) -> u32 {
    texts.iter().map(|text| panic::catch_unwind(|| parse(text)).unwrap_or(100)).sum()
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let worker = std::thread::spawn(|| sum(std::hint::black_box(&["1", "two", "3"])));
    println!("{}", worker.join().unwrap());
}
