fn descend(depth: u64) -> u64 {
    if depth == u64::MAX {
        return 0;
    }
    descend(depth + 1) + 1
}

fn main() {
    println!("{}", descend(0));
}
