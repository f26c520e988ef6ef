//! Spells out what `names.wat` is called in Rust.
#![no_std]
#![deny(warnings)]

mod names {
    include!("bindings.rs");
}
use names::types::{self, Error as Bits, Result_, Self_};
use names::{Instance, Trap, imports};

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

struct Host;

macro_rules! unused {
    ($($name:ident($($ty:ty)?))*) => {$(
        fn $name(&mut self $(, _: $ty)?) -> Result<(), Trap> {
            Err(Trap::Host)
        }
    )*};
}

impl names::Host for Host {
    fn fn_(&mut self, case: Self_<'_>, _: Bits, _: types::Some) -> Result<Result_<'_>, Trap> {
        let (Self_::Self_(_) | Self_::A1 | Self_::Some(_) | Self_::LAYOUT | Self_::None) = case;
        let _: imports::super_::Option_ = (1, "");
        let _ = (imports::core::Debug::X, imports::prelude::Handle::X, types::Host::Ok);
        Ok(Result_ { type_: 1, self_: "", await_: true, a_1: 2, clone: &[] })
    }

    unused! {
        drop_some() drop_some_2(types::Some) a_b_types_1_0_0_f() a_b_types_2_0_0_f() c_types_f()
        super_f() super_f_2()
        drop_a_b_types_1_0_0_list(imports::a_b_types_1_0_0::List_)
        drop_a_b_types_2_0_0_list(imports::a_b_types_2_0_0::List_)
    }
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let mut ram = [0; names::INSTANCE_SIZE.div_ceil(8)];
    let Ok(mut instance) = Instance::new(&mut ram, &mut Host, names::LEAST_STACK_SIZE, 0) else {
        return 1;
    };
    let _: Option<types::Handle> = None;
    let first = instance.call_x_y(&mut Host, 1, 2, 3, Bits::LAYOUT | Bits::ALL);
    let second = instance.call_x_y_2(&mut Host, 1, 2, 3, Bits::EMPTY | Bits::SELF);
    i32::from((first, second) != (Ok(16), Ok(11)))
}
