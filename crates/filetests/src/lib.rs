//! The filetest runner of cranelift-mcu.
