//! Which exports may be bound to which imports.

use cranelift_mcu_wasm::ExternType;

/// The module that every script may import from.
pub(crate) const SPECTEST: &str = r#"(module
    (func (export "print"))
    (func (export "print_i32") (param i32))
    (func (export "print_i64") (param i64))
    (func (export "print_f32") (param f32))
    (func (export "print_f64") (param f64))
    (func (export "print_i32_f32") (param i32 f32))
    (func (export "print_f64_f64") (param f64 f64))
    (global (export "global_i32") i32 (i32.const 666))
    (global (export "global_i64") i64 (i64.const 666))
    (global (export "global_f32") f32 (f32.const 666.6))
    (global (export "global_f64") f64 (f64.const 666.6))
    (table (export "table") 10 20 funcref)
    (memory (export "memory") 1 2))"#;

/// Whether the types fit. The present size of a memory or table is for the instance to check.
pub(crate) fn fits(export: &ExternType, import: &ExternType) -> bool {
    let within = |actual: Option<u64>, limit: Option<u64>| {
        limit.is_none_or(|limit| actual.is_some_and(|it| it <= limit))
    };
    match (export, import) {
        (ExternType::Table(a), ExternType::Table(b)) => {
            a.element_type == b.element_type && within(a.maximum, b.maximum)
        }
        (ExternType::Memory(a), ExternType::Memory(b)) => {
            a.page_size() == b.page_size() && within(a.maximum, b.maximum)
        }
        _ => export == import,
    }
}
