//! What a running image tells the host.
//!
//! The start-up code writes records of three address-sized words to standard output:
//!
//! | Kind | Value | Address | Meaning |
//! |---|---|---|---|
//! | 0 | length | | That many bytes of output follow. |
//! | 1 | status | | The case is over. |
//! | 2 | trap code | return address | The case called the trap routine. |
//! | 3 | CFSR or signal | program counter | The case caused an exception. |

use std::fmt;
use std::num::NonZeroU8;

use cranelift_codegen::ir::TrapCode;

/// What one case did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// What it gave to `harness_write`.
    pub output: Vec<u8>,
    /// How it ended.
    pub end: End,
}

/// How a case ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    /// It returned this status, or gave it to `harness_exit`.
    Exit(i32),
    /// It ran a trap instruction.
    Trap(TrapCode),
    /// It caused any other exception, or stopped the simulator. The text says what is known.
    Fault(String),
    /// It was still running when its time was up.
    Timeout,
    /// It did not run, because too many earlier cases had timed out.
    Abandoned,
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(status) => write!(f, "exited with status {status}"),
            Self::Trap(code) => write!(f, "trapped with {code}"),
            Self::Fault(cause) => write!(f, "faulted: {cause}"),
            Self::Timeout => write!(f, "timed out"),
            Self::Abandoned => write!(f, "did not run, as earlier cases timed out"),
        }
    }
}

impl End {
    pub(crate) fn trap(code: u8) -> Option<Self> {
        NonZeroU8::new(code).map(|code| Self::Trap(TrapCode::from_raw(code)))
    }
}

/// The cases that are over, and the output of the one that is not.
///
/// `exception` explains a record of kind 3 from its value and address.
pub(crate) fn parse(
    mut bytes: &[u8],
    word_size: usize,
    exception: impl Fn(u32, u32) -> End,
) -> (Vec<Outcome>, Vec<u8>) {
    let (mut outcomes, mut output) = (Vec::new(), Vec::new());
    while let Some((record, rest)) = bytes.split_at_checked(3 * word_size) {
        let [kind, value, address] = [0, 1, 2].map(|index| {
            let word = &record[index * word_size..][..word_size];
            word.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
        });
        bytes = rest;
        let end = match kind {
            0 => {
                let (written, rest) = bytes.split_at(bytes.len().min(value as usize));
                output.extend_from_slice(written);
                bytes = rest;
                continue;
            }
            1 if word_size == 2 => End::Exit((value as i16).into()),
            1 => End::Exit(value as i32),
            2 => End::trap(value as u8)
                .unwrap_or_else(|| End::Fault(format!("trap without a code at {address:#x}"))),
            3 => exception(value, address),
            _ => break,
        };
        outcomes.push(Outcome { output: std::mem::take(&mut output), end });
    }
    (outcomes, output)
}
