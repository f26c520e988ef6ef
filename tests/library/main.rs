//! Tests of the library's public interface, against real linkers and simulators.

mod debugging;
mod exceptions;
mod functions;
mod layers;
mod linking;
mod misuse;
mod porting;
mod program;
mod relocations;
mod sections;
mod support;
mod targets;
mod weak;
mod whole_program;
