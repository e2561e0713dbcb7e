// Rust values. A comment of the form "name = value" gives what a report must show.
#![allow(dead_code, unused_variables)]

struct Point { x: i32, y: i32 }
enum Shape { Empty, Circle(f64), Box { corner: Point } }
enum Light { Red, Green }

fn crash(label: &str, small: u8) {           // label = "café"
    unsafe { std::ptr::write_volatile(8 as *mut u8, small) } // small = 200
}

fn main() {
    let owned = String::from("owned");       // owned = "owned"
    let list = vec![1u16, 2, 3];             // list = {1, 2, 3}
    let slice = &list[1..];                  // slice = {2, 3}
    let pair = (1, true);                    // pair = (1, true)
    let letter = 'é';                        // letter = 233 'é'
    let huge = -(1i128 << 100);              // huge = -1267650600228229401496703205376
    let some = Some(5u32);                   // some = Some(5)
    let none: Option<String> = None;         // none = None
    let named = Some(String::from("niche")); // named = Some("niche")
    let circle = Shape::Circle(0.5);         // circle = Circle(0.5)
    let boxed = Shape::Box { corner: Point { x: 1, y: -1 } }; // boxed = Box {corner = {x = 1, y = -1}}
    let light = Light::Green;                // light = values::Light::Green
    crash("café", 200);
}
