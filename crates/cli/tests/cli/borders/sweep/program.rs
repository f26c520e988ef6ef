//! It does without `core`, so that no target needs a library.

#![feature(auto_traits, no_core, lang_items)]
#![allow(internal_features)]
#![no_core]
#![crate_type = "lib"]

#[lang = "pointee_sized"]
pub trait PointeeSized {}
#[lang = "meta_sized"]
pub trait MetaSized: PointeeSized {}
#[lang = "sized"]
pub trait Sized: MetaSized {}
#[lang = "copy"]
pub trait Copy {}
#[lang = "sync"]
pub unsafe trait Sync {}
#[lang = "freeze"]
pub unsafe auto trait Freeze {}
#[lang = "drop_in_place"]
unsafe fn drop_in_place<T>(_: *mut T) {}
impl Copy for u8 {}
impl Copy for u32 {}
impl Copy for f32 {}
impl Copy for f64 {}
unsafe impl Sync for u32 {}

#[repr(C, packed)]
pub struct Packet(u8, u32);

unsafe extern "C" {
    fn callee(value: u32);
    fn other(value: f32);
    fn last();
    static mut imported: u32;
    static mut precise: f64;
    static mut packet: Packet;
}

#[unsafe(no_mangle)]
pub static mut data: u32 = 1;
#[unsafe(no_mangle)]
pub static mut zero: u32 = 0;
#[unsafe(no_mangle)]
pub static constant: u32 = 3;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn subject() {
    unsafe {
        callee(packet.1);
        match imported {
            0 => callee(data),
            1 => other(precise as f32),
            2 => zero = 2,
            3 => imported = 0x1234567,
            4 => data = zero,
            5 => callee(5),
            6 => last(),
            7 => packet.0 = 7,
            8 => precise = 8.0,
            _ => {}
        }
        last()
    }
}
