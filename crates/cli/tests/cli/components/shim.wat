;; The shape that wit-component gives. The comments that start with `@` are for tests to replace.
(component
  (import "note" (func $note (param "text" string)))
  (core module $guest
    (import "host" "note" (func $note (param i32 i32)))
    (memory (export "memory") 1)
    (data (i32.const 0) "hi")
    (func $greet (export "_initialize") (call $note (i32.const 0) (i32.const 2)))
    (;@start;))
  (core module $shim
    (table (export "$imports") 1 1 funcref)
    (func (export "0") (param i32 i32)
      (call_indirect (param i32 i32) (local.get 0) (local.get 1) (i32.const 0))))
  (core module $fixup
    (import "shim" "$imports" (table 1 1 funcref))
    (import "actual" "0" (func $note (param i32 i32)))
    (import "main" "_initialize" (func $initialize))
    (elem (i32.const 0) $note)
    (start $initialize))
  (core instance $shim (instantiate $shim))
  (core instance $guest (instantiate $guest (with "host" (instance (export "note" (func $shim "0"))))))
  (core func $lowered (canon lower (func $note) (memory (core memory $guest "memory"))))
  (core instance (instantiate $fixup
    (with "shim" (instance $shim))
    (with "main" (instance $guest))
    (with "actual" (instance (export "0" (func $lowered))))))
  (;@more;))
