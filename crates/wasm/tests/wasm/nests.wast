;; Nests of loops that end at the edge of a memory whose limits are no immediates.
(module
  (memory 2)
  (func (export "peek") (param i32) (result i32) (i32.load (local.get 0)))

  ;; Adds one to a word of each of `$rows` rows, for each of `$columns` columns.
  (func (export "columns") (param $at i32) (param $pitch i32) (param $rows i32) (param $columns i32)
    (local $cell i32) (local $left i32)
    (loop
      (local.set $cell (local.get $at))
      (local.set $left (local.get $rows))
      (loop
        (i32.store (local.get $cell) (i32.add (i32.load (local.get $cell)) (i32.const 1)))
        (local.set $cell (i32.add (local.get $cell) (local.get $pitch)))
        (br_if 0 (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
      (local.set $at (i32.add (local.get $at) (i32.const 4)))
      (br_if 0 (local.tee $columns (i32.sub (local.get $columns) (i32.const 1))))))

  (func (export "scale") (param $at i32) (param $count i32)
    (loop
      (f32.store (local.get $at) (f32.add (f32.load (local.get $at)) (f32.const 1)))
      (local.set $at (i32.add (local.get $at) (i32.const 4)))
      (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))))

(assert_return (invoke "peek" (i32.const 0x1fc01)) (i32.const 0))
(assert_return (invoke "peek" (i32.const 0x1fffc)) (i32.const 0))
(assert_trap (invoke "peek" (i32.const 0x1fffd)) "out of bounds memory access")
(assert_trap (invoke "peek" (i32.const -1)) "out of bounds memory access")

(assert_return (invoke "columns" (i32.const 0) (i32.const 16) (i32.const 3) (i32.const 2)))
(assert_return (invoke "peek" (i32.const 36)) (i32.const 1))
(assert_return (invoke "columns" (i32.const 0x1ffd0) (i32.const 16) (i32.const 3) (i32.const 4)))
(assert_trap (invoke "columns" (i32.const 0x1ffd0) (i32.const 16) (i32.const 3) (i32.const 5)) "out of bounds memory access")
(assert_return (invoke "peek" (i32.const 0x1fffc)) (i32.const 2))
;; Each travel fits, and their sum does not.
(assert_trap (invoke "columns" (i32.const 0) (i32.const 0x7ff0) (i32.const 5) (i32.const 17)) "out of bounds memory access")
;; The travel wraps to nothing, or goes backwards.
(assert_trap (invoke "columns" (i32.const 64) (i32.const 0x40000000) (i32.const 5) (i32.const 1)) "out of bounds memory access")
(assert_trap (invoke "columns" (i32.const 64) (i32.const 0x4000) (i32.const 0x40001) (i32.const 1)) "out of bounds memory access")
(assert_trap (invoke "columns" (i32.const 64) (i32.const -32) (i32.const 4) (i32.const 1)) "out of bounds memory access")

;; The hints of alignment are wrong.
(assert_return (invoke "columns" (i32.const 1024) (i32.const 18) (i32.const 2) (i32.const 2)))
(assert_return (invoke "peek" (i32.const 1046)) (i32.const 1))
(assert_return (invoke "scale" (i32.const 2049) (i32.const 2)))
(assert_return (invoke "peek" (i32.const 2053)) (i32.const 0x3f800000))
(assert_return (invoke "scale" (i32.const 4096) (i32.const 2)))
(assert_return (invoke "peek" (i32.const 4100)) (i32.const 0x3f800000))
