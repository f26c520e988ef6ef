//! A line of constraints, and then a template.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (constraints, template) = text.split_once('\n').unwrap_or(("", text));
    let quote = |text: &str| String::from_iter(text.bytes().map(|byte| format!("\\{byte:02X}")));
    let operands = constraints.split(',').filter(|word| !word.is_empty() && !word.starts_with('~'));
    let (results, arguments): (Vec<_>, Vec<_>) = operands.partition(|word| word.starts_with('='));
    let result = match results.len() {
        0 => "void".into(),
        1 => "ptr".into(),
        count => format!("{{ {} }}", vec!["ptr"; count].join(", ")),
    };
    let argument = |word: &&str| if word.contains(['i', 'n', 'I']) { "i16 8" } else { "ptr %p" };
    cranelift_mcu_fuzz::compile_llvm_ir(&format!(
        "define void @f(ptr %p) {{\n call {result} asm sideeffect \"{}\", \"{}\"({})\n ret void\n}}",
        quote(template),
        quote(constraints),
        Vec::from_iter(arguments.iter().map(argument)).join(", "),
    ));
});
