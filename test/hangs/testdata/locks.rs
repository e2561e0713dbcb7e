// Two threads take two locks in opposite orders, and a third waits on a condition.
use std::sync::{Arc, Barrier, Condvar, Mutex, RwLock};
use std::thread;

static LEDGER: Mutex<u32> = Mutex::new(0);

struct Shop {
    stock: RwLock<Vec<u32>>,
    orders: Mutex<u32>,
    ordered: Condvar,
    both: Barrier,
}

fn restock(shop: &Shop) {
    let _stock = shop.stock.write();
    shop.both.wait();
    let _ledger = LEDGER.lock();
}

fn audit(shop: &Shop) {
    let _ledger = LEDGER.lock();
    shop.both.wait();
    let _stock = shop.stock.read();
}

fn serve(shop: &Shop) {
    let _order = shop.ordered.wait_while(shop.orders.lock().unwrap(), |orders| *orders == 0);
}

fn main() {
    let shop = Arc::new(Shop { stock: RwLock::default(), orders: Mutex::new(0), ordered: Condvar::new(), both: Barrier::new(2) });
    let jobs: [(&str, fn(&Shop)); 3] = [("restock", restock), ("audit", audit), ("serve", serve)];
    let threads = jobs.map(|(name, job)| {
        let shop = shop.clone();
        thread::Builder::new().name(name.into()).spawn(move || job(&shop)).unwrap()
    });
    for thread in threads {
        thread.join().unwrap();
    }
}
