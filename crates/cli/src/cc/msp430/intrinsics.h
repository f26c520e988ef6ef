/* The header of this name that TI's and IAR's compilers have, for a project that brings none.
 * The functions themselves are built in, so only a type and the older names are left. */

#if !defined(__CLIF_MCU_MSP430_INTRINSICS_H) && !defined(__IN430_H__) && !defined(__ASSEMBLER__)
#define __CLIF_MCU_MSP430_INTRINSICS_H

typedef unsigned __istate_t;

#define _no_operation() __no_operation()
#define _nop() __no_operation()
#define _NOP() __no_operation()
#define _delay_cycles(cycles) __delay_cycles(cycles)
#define _disable_interrupt() __disable_interrupt()
#define _disable_interrupts() __disable_interrupt()
#define _DINT() __disable_interrupt()
#define _enable_interrupt() __enable_interrupt()
#define _enable_interrupts() __enable_interrupt()
#define _EINT() __enable_interrupt()
#define _get_interrupt_state() __get_interrupt_state()
#define _set_interrupt_state(state) __set_interrupt_state(state)
#define _get_SR_register() __get_SR_register()
#define _get_SR_register_on_exit() __get_SR_register_on_exit()
#define _bic_SR_register(bits) __bic_SR_register(bits)
#define _bis_SR_register(bits) __bis_SR_register(bits)
#define _BIC_SR(bits) __bic_SR_register(bits)
#define _BIS_SR(bits) __bis_SR_register(bits)
#define _bic_SR_register_on_exit(bits) __bic_SR_register_on_exit(bits)
#define _bis_SR_register_on_exit(bits) __bis_SR_register_on_exit(bits)
#define _BIC_SR_IRQ(bits) __bic_SR_register_on_exit(bits)
#define _BIS_SR_IRQ(bits) __bis_SR_register_on_exit(bits)
#define _get_SP_register() __get_SP_register()
#define _set_SP_register(pointer) __set_SP_register(pointer)
#define _even_in_range(value, most) __even_in_range(value, most)
#define _never_executed() __never_executed()
#define _swap_bytes(value) __swap_bytes(value)
#define _SWAP_BYTES(value) __swap_bytes(value)
#define _bcd_add_short(x, y) __bcd_add_short(x, y)
#define _bcd_add_long(x, y) __bcd_add_long(x, y)
#define _op_code(word) __op_code(word)

#endif
