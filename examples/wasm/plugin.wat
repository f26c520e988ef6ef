;; A plug-in with 256 bytes of memory, one useful function and three that misbehave.
(module
  (import "env" "print" (func $print (param $text i32) (param $length i32)))
  (memory 256 (pagesize 1))
  (data (i32.const 0) "hello from the module\n")
  (global $calls (mut i64) (i64.const 0))

  ;; The mean of its argument over the calls so far.
  (func (export "share") (param $total i64) (result i64)
    (call $print (i32.const 0) (i32.const 22))
    (global.set $calls (i64.add (global.get $calls) (i64.const 1)))
    (i64.div_u (local.get $total) (global.get $calls)))

  (func (export "scribble") (local $at i32)
    (local.set $at (i32.const 32))
    (loop $next
      (i32.store (local.get $at) (i32.const -1))
      (local.set $at (i32.add (local.get $at) (i32.const 4)))
      (br $next)))

  (func $recurse (export "recurse") (result i32)
    (i32.rotl (call $recurse) (i32.const 1)))

  (func (export "spin")
    (loop $for_ever (br $for_ever))))
