#![no_std]

mod cart {
    #[inline(always)]
    pub fn total(prices: &[u32; 2]) -> u32 {
        prices[0] ^ prices[1]
    }
}

#[no_mangle]
pub extern "C" fn checkout(prices: &[u32; 2]) -> u32 {
    cart::total(prices) // @checkout
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
