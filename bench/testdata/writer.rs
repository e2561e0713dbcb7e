// Panics deep inside a real crate's writer.
use std::io::Write;
struct Sink(usize);
impl Write for Sink {
    fn write(&mut self, b: &[u8]) -> std::io::Result<usize> {
        self.0 += b.len();
        if self.0 > 40 {
            panic!("full")
        }
        Ok(b.len())
    }
    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
fn main() {
    let v =
        json::parse(r#"{"name":"x","rows":[[1,-2,{"deep":[3.5e10,"text",123456.75]}]]}"#).unwrap();
    v.write_pretty(&mut Sink(0), 1).unwrap();
}
