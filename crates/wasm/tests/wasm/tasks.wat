(module
  (import "env" "wait" (func $wait (param i32 f64) (result i64)))
  (import "env" "back" (func $back (param i32) (result i32)))
  (import "env" "echo" (func $echo (param i32 v128) (result v128 f32)))
  (memory 256 (pagesize 1))
  (global $pointer (mut i32) (i32.const 256))
  (global $ready (export "ready") (mut i32) (i32.const 0))
  (start $start)
  (func $start (loop
    (global.set $ready (i32.add (global.get $ready) (i32.const 1)))
    (br_if 0 (i32.lt_u (global.get $ready) (i32.const 5)))))

  ;; Integers and floats stay in registers across the polls.
  (func (export "mix") (param $turns i32) (result i64 f32)
    (local $a i64) (local $b i64) (local $x f32) (local $y f32)
    (loop
      (local.set $a (i64.add (i64.xor (local.get $a) (local.get $b)) (i64.const 0x9e3779b97f4a7c15)))
      (local.set $b (i64.add (local.get $b) (i64.rotl (local.get $a) (i64.const 8))))
      (local.set $x (f32.add (local.get $x) (f32.const 0.5)))
      (local.set $y (f32.add (local.get $y) (local.get $x)))
      (br_if 0 (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $b) (local.get $y))

  ;; It makes a frame as LLVM does, and gives its address added to what it waited for.
  (func (export "framed") (param $how i32) (result i64) (local $frame i32)
    (global.set $pointer (local.tee $frame (i32.sub (global.get $pointer) (i32.const 32))))
    (if (i32.eq (local.get $how) (i32.const 9)) (then unreachable))
    (i64.add (call $wait (local.get $how) (f64.const 2.5)) (i64.extend_i32_u (local.get $frame)))
    (global.set $pointer (i32.add (local.get $frame) (i32.const 32))))

  (func (export "nest") (param i32) (result i32) (i32.add (call $back (local.get 0)) (i32.const 1)))
  (func (export "echo") (param i32 v128) (result v128 f32) (call $echo (local.get 0) (local.get 1)))
  (func $deep (export "deep") (param i32) (result i32)
    (i32.xor (call $deep (i32.mul (local.get 0) (i32.const 3))) (i32.load8_u (i32.const 0)))
    (i32.store8 (i32.const 0) (local.get 0)))
  (func (export "spin") (loop (br 0))))
