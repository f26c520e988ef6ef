;; Accesses at the edges of what the range analysis can prove.
(module
  (memory 256 (pagesize 1))
  (global $stack (mut i32) (i32.const 64))
  (func (export "peek") (param i32) (result i32) (i32.load8_u (local.get 0)))

  (func (export "fill") (param $at i32) (param $count i32)
    (loop
      (i32.store16 (local.get $at) (local.get $count))
      (i32.store16 offset=2 (local.get $at) (i32.const 9))
      (local.set $at (i32.add (local.get $at) (i32.const 4)))
      (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1))))))

  ;; The sum wraps, which an offset would not.
  (func (export "wrapped") (param i32) (result i32)
    (i32.add (i32.load8_u (i32.add (local.get 0) (i32.const 8))) (i32.load8_u (i32.add (local.get 0) (i32.const 4)))))
  (func (export "offset") (param i32) (result i32)
    (i32.add (i32.load8_u (i32.add (local.get 0) (i32.const 8))) (i32.load8_u offset=4 (local.get 0))))

  (func (export "signed") (param i32) (result i32)
    (if (i32.ge_s (local.get 0) (i32.const 200)) (then (return (i32.const -1))))
    (i32.load8_u (local.get 0)))

  (func (export "divide between") (param i32 i32) (result i32)
    (i32.add (i32.div_u (i32.load (local.get 0)) (local.get 1)) (i32.load offset=4 (local.get 0))))

  ;; The counter steps over its bound.
  (func (export "overshoot") (local i32)
    (loop
      (drop (i32.load8_u (local.get 0)))
      (br_if 0 (i32.ne (local.tee 0 (i32.add (local.get 0) (i32.const 4))) (i32.const 18)))))

  (func $frames (export "frames") (param $depth i32) (local $frame i32)
    (global.set $stack (local.tee $frame (i32.sub (global.get $stack) (i32.const 16))))
    (i32.store (local.get $frame) (local.get $depth))
    (if (local.get $depth) (then (call $frames (i32.sub (local.get $depth) (i32.const 1)))))
    (global.set $stack (i32.add (local.get $frame) (i32.const 16)))))

(assert_return (invoke "fill" (i32.const 240) (i32.const 4)))
(assert_trap (invoke "fill" (i32.const 246) (i32.const 7)) "out of bounds memory access")
(assert_return (invoke "peek" (i32.const 254)) (i32.const 5))
(assert_trap (invoke "fill" (i32.const 128) (i32.const 0x40000001)) "out of bounds memory access")
(assert_trap (invoke "fill" (i32.const 128) (i32.const 0)) "out of bounds memory access")
(assert_trap (invoke "fill" (i32.const -4) (i32.const 2)) "out of bounds memory access")
(assert_return (invoke "wrapped" (i32.const -4)) (i32.const 0))
(assert_trap (invoke "wrapped" (i32.const -5)) "out of bounds memory access")
(assert_trap (invoke "offset" (i32.const -4)) "out of bounds memory access")
(assert_trap (invoke "signed" (i32.const -1)) "out of bounds memory access")
(assert_trap (invoke "divide between" (i32.const 252) (i32.const 0)) "integer divide by zero")
(assert_trap (invoke "overshoot") "out of bounds memory access")
(assert_return (invoke "frames" (i32.const 3)))
(assert_exhaustion (invoke "frames" (i32.const 4)) "call stack exhausted")

;; The guard fails, so the loop's second copy runs, which must check its frames as the first does.
(module
  (memory 256 (pagesize 1))
  (global $stack (mut i32) (i32.const 64))
  (func (export "balanced") (local $old i32)
    (global.set $stack (i32.sub (local.tee $old (global.get $stack)) (i32.const 16)))
    (global.set $stack (local.get $old)))
  (func (export "lower") (param $at i32) (param $count i32)
    (loop
      (global.set $stack (i32.sub (global.get $stack) (i32.const 16)))
      (if (i32.eqz (local.get $count)) (then (i32.store8 (local.get $at) (i32.const 1))))
      (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1))))))
  (func (export "top") (result i32) (global.get $stack)))

(assert_exhaustion (invoke "lower" (i32.const -1) (i32.const 5)) "call stack exhausted")
(assert_return (invoke "top") (i32.const 0))

;; Values leave a loop by two ways, from whichever copy ran. The guard fails for the last address.
(module
  (memory 256 (pagesize 1))
  (data (i32.const 0) "\01\02\03\04") (data (i32.const 254) "\05\00")
  (func (export "sum") (param $at i32) (param $count i32) (result i32 i32) (local $sum i32) (local $byte i32)
    (block
      (loop
        (br_if 1 (i32.eqz (local.tee $byte (i32.load8_u (local.get $at)))))
        (local.set $sum (i32.add (local.get $sum) (local.get $byte)))
        (local.set $at (i32.add (local.get $at) (i32.const 1)))
        (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1))))))
    (local.get $sum) (local.get $byte)))

(assert_return (invoke "sum" (i32.const 0) (i32.const 3)) (i32.const 6) (i32.const 3))
(assert_return (invoke "sum" (i32.const 0) (i32.const 9)) (i32.const 10) (i32.const 0))
(assert_return (invoke "sum" (i32.const 254) (i32.const 9)) (i32.const 5) (i32.const 0))

;; Segments overlap, out of order, with zeros that are not copied and zeros that overwrite.
(module
  (memory 256 (pagesize 1))
  (data (i32.const 130) "\00\00\01\02\03\00")
  (data (i32.const 1) "\07\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\08")
  (data (i32.const 133) "\00")
  (data (i32.const 255) "\09")
  (func (export "peek") (param i32) (result i32) (i32.load (local.get 0))))

(assert_return (invoke "peek" (i32.const 0)) (i32.const 0x700))
(assert_return (invoke "peek" (i32.const 40)) (i32.const 0x80000))
(assert_return (invoke "peek" (i32.const 132)) (i32.const 0x30001))
(assert_return (invoke "peek" (i32.const 252)) (i32.const 0x9000000))
