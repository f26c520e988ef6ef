//! Calling conventions, and the routines that compiled code calls.

pub mod helpers;
