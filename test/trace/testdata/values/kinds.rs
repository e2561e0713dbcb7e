// Each call in main is followed by what the trace must show of it: see kinds.c.
use std::hint::black_box as hide;

#[derive(Clone, Copy)]
enum Color { Red, Green }
enum Shape { Dot, Circle(f64), Rect { w: u32, h: u32 } }
struct Point { x: i32, y: i32 }
struct Mixed { small: u8, real: f64 }
struct Rgb { r: u8, g: u8, b: u8 }
struct Triple { a: i32, b: i32, c: i32 }
struct Big { a: u64, b: u64, c: u64 }
struct Meters(f32);
#[repr(C)] struct Floats { a: f32, b: f32 }
#[repr(C)] struct Lone { real: f64 }
#[repr(C)] struct Ints { a: i32, b: i32, c: i32 }
struct Counter { count: u64 }

impl Counter {
    #[inline(never)] fn t_method(&mut self, by: u64) -> u64 { self.count += by; hide(self.count) }
    #[inline(never)] fn t_ignored(&self, _unused: u32, n: u32) -> u32 { hide(n); n.wrapping_mul(1000) }
}

#[inline(never)] fn t_scalars(a: i8, b: u64, c: bool, d: f32, e: char) -> i64 { hide((a, b, c, d, e)); a as i64 }
#[inline(never)] fn t_str(text: &str, after: usize) -> &str { &text[after..] }
#[inline(never)] fn t_string(owned: String, borrowed: &String, after: i32) -> String { hide(after); owned + borrowed }
#[inline(never)] fn t_point(p: Point, after: i32) -> Point { Point { x: p.y + after, y: p.x } }
#[inline(never)] fn t_mixed(m: Mixed, meters: Meters, after: u8) -> (f32, u8) { hide((m.small, m.real)); (meters.0, after) }
#[inline(never)] fn t_small(c: Rgb, unit: (), after: u16) -> Rgb { hide((unit, after)); Rgb { r: c.b, g: c.g, b: c.r } }
#[inline(never)] fn t_triple(t: Triple, after: i32) -> Triple { hide(&t); Triple { a: t.c, b: t.b + after, c: t.a } }
#[inline(never)] fn t_big(before: u64, b: Big, after: u64) -> Big { hide(&b); Big { a: b.a + before, b: b.b + after, c: b.c } }
#[inline(never)] fn t_option(n: Option<u32>, text: Option<&str>, flag: Option<bool>, after: i32) -> Option<u8> { hide((text, flag, after)); n.map(|n| n as u8) }
#[inline(never)] fn t_result(r: Result<u64, u64>, c: Color, after: i32) -> Result<u32, u8> { hide((c, after)); r.map(|n| n as u32).map_err(|n| n as u8) }
#[inline(never)] fn t_shape(s: Shape, after: i32) -> i32 { hide(&s); hide(after) }
#[inline(never)] fn t_slices(s: &[u16], v: Vec<u8>, n: &i32, after: i32) -> usize { hide((s, &v, n, after)); s.len() }
#[inline(never)] fn t_many(a: u64, b: u64, c: u64, d: u64, e: u64, text: &str, f: u64, g: u64, h: u8) -> u64 { hide(text); a + b + c + d + e + f + g + h as u64 }
#[inline(never)] fn t_printed(a: i32, b: u64) -> bool { hide(format!("{a} {b}")).len() > 1 }
#[inline(never)] fn t_constant(fixed: u32, _unused: u32, varies: u32) -> u32 { fixed * varies }
#[inline(never)] extern "C" fn t_callback(f: Floats, after: f32) -> Floats { Floats { a: f.b, b: f.a + after } }
#[inline(never)] extern "C" fn t_makes() -> Ints { hide(Ints { a: 1, b: 2, c: 3 }) }
#[inline(never)] fn t_lone(l: Lone, after: f64) -> Lone { Lone { real: hide(l.real + after) - 1.0 } }
#[inline(never)] fn t_calls<F: Fn(u8) -> u8>(f: F, after: u8) -> u8 { f(after) }
#[inline(never)] fn t_others(a: [u8; 3], b: Option<f64>, c: Result<f32, u32>, d: Option<char>, e: (bool, u8), after: i32) -> Option<f64> { hide((a, c, d, e, after)); hide(b) }
#[inline(never)] fn t_wide(d: &dyn Send, w: u128, after: i32) -> u128 { hide((d, after)); hide(w) + 1 }
#[inline(never)] fn t_fails(n: usize) -> Result<(), String> { Err("e".repeat(n)) }
#[inline(never)] fn t_half(n: u32) -> (u32, u32) { (hide(n) + 1, hide(n) + 2) }
#[no_mangle] #[inline(never)] pub extern "C" fn t_in_c(a: i32, b: f64) -> f64 { a as f64 + b }

fn main() {
    let mut counter = Counter { count: hide(1) };
    hide(t_scalars(hide(-3), hide(u64::MAX), hide(true), hide(0.5), hide('é'))); // a=-3 | b=18446744073709551615 | c=true | d=0.5 | e=233 'é' | -3
    hide(t_str(hide("héllo"), hide(3))); // text="héllo" | after=3 | "llo"
    hide(t_string(hide("own".into()), hide(&"ed".into()), hide(4))); // ?owned="own" | ?borrowed="ed" | after=4 | "owned"
    hide(t_point(hide(Point { x: 1, y: 2 }), hide(3))); // p={x = 1, y = 2} | after=3 | {x = 5, y = 1}
    hide(t_mixed(hide(Mixed { small: 1, real: 2.5 }), hide(Meters(3.5)), hide(4))); // m={small = 1, real = 2.5} | meters=(3.5) | after=4 | (3.5, 4)
    hide(t_small(hide(Rgb { r: 1, g: 2, b: 3 }), (), hide(4))); // ?c={r = 1, g = 2, b = 3} | after=4 | {r = 3, g = 2, b = 1}
    hide(t_triple(hide(Triple { a: 1, b: 2, c: 3 }), hide(4))); // t={a = 1, b = 2, c = 3} | after=4 | {a = 3, b = 6, c = 1}
    hide(t_big(hide(10), hide(Big { a: 1, b: 2, c: 3 }), hide(20))); // before=10 | b={a = 1, b = 2, c = 3} | after=20 | {a = 11, b = 22, c = 3}
    hide(t_option(hide(Some(7)), hide(Some("yes")), hide(Some(false)), hide(1))); // n=Some(7) | text=Some("yes") | flag=Some(false) | after=1 | Some(7)
    hide(t_option(hide(None), hide(None), hide(None), hide(2))); // n=None | text=None | flag=None | after=2 | None
    hide(t_result(hide(Err(9)), hide(Color::Green), hide(3))); // r=Err(9) | c=Color::Green | after=3 | Err(9)
    hide(t_result(hide(Ok(8)), hide(Color::Red), hide(3))); // r=Ok(8) | c=Color::Red | after=3 | Ok(8)
    hide(t_shape(hide(Shape::Rect { w: 2, h: 3 }), hide(1))); // s=Rect {w = 2, h = 3} | after=1 | ?1
    hide(t_shape(hide(Shape::Circle(1.5)), hide(2))); // s=Circle(1.5) | after=2 | ?2
    hide(t_shape(hide(Shape::Dot), hide(3))); // s=Dot | after=3 | ?3
    hide(t_slices(hide(&[1, 2, 3]), hide(vec![4, 5]), hide(&6), hide(7))); // s=slice of length 3 | v=Vec of length 2 | n=6 | after=7 | ?3
    hide(t_many(hide(1), hide(2), hide(3), hide(4), hide(5), hide("split"), hide(6), hide(7), hide(8))); // a=1 | b=2 | c=3 | d=4 | e=5 | ?text="split" | ?f=6 | ?g=7 | ?h=8 | 36
    hide(t_printed(hide(1), hide(2))); // a=1 | b=2 | true
    hide(t_constant(6, hide(1), hide(7))); // ?fixed=6 | ?_unused=1 | varies=7 | 42
    hide(t_callback(hide(Floats { a: 1.0, b: 2.0 }), hide(3.0))); // ?f={a = 1, b = 2} | ?after=3 | ?{a = 2, b = 4}
    hide(t_makes()); // ?{a = 1, b = 2, c = 3}
    hide(t_lone(hide(Lone { real: 1.5 }), hide(2.0))); // ?l={real = 1.5} | ?after=2 | ?{real = 2.5}
    hide(t_calls(u8::reverse_bits, hide(1))); // after=1 | 128
    hide(t_others(hide([1, 2, 3]), hide(Some(0.5)), hide(Ok(1.5)), hide(Some('c')), hide((true, 9)), hide(4))); // ?a={1, 2, 3} | b=Some(0.5) | ?c=Ok(1.5) | d=Some(99 'c') | e=(true, 9) | after=4 | Some(0.5)
    hide(t_wide(hide(&1), hide(1 << 64), hide(5))); // d={...} | ?w=18446744073709551616 | after=5 | 18446744073709551617
    hide(t_fails(hide(2))).ok(); // n=2 | Err("ee")
    hide(t_half(hide(1)).1); // n=1 | ?(2, 3)
    hide(t_in_c(hide(1), hide(0.5))); // a=1 | b=0.5 | 1.5
    hide(hide(&mut counter).t_method(hide(2))); // self=* | by=2 | 3
    counter.t_ignored(hide(1), hide(2)); // ?self=* | ?_unused=1 | n=2 | ?2000
}
