//! `.clif` files: the header, the comments that define data, and the functions.

#![no_main]

use cranelift_mcu_filetests::Settings;
use cranelift_mcu_filetests::clif::{self, File};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(file) = File::parse(text) else { return };
    for line in &file.header.targets {
        if let Ok(builder) = cranelift_mcu::lookup_by_name(&line.words[0]) {
            let mut settings = Settings::new(builder);
            file.header.sets.iter().for_each(|set| _ = settings.apply_line(set));
            line.words[1..].iter().for_each(|word| _ = settings.apply(word));
            _ = settings.finish();
        }
    }
    let functions = Vec::from_iter(&file.functions);
    cranelift_mcu_fuzz::compile(text, |module| {
        clif::declare(&file, &functions, str::to_owned, module).ok()
    });
});
