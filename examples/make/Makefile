# Builds firmware for QEMU's MPS2 board from C and CLIF. `make run` boots it.
# The same rule builds .ll and .wasm files.

MCUFLAGS = --target thumbv7m-none-eabi --cpu cortex-m3 -O size
CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m3 -Os -ffreestanding
vpath %.clif ..

firmware.elf: main.o gcd.o libmcu.a
	$(CC) $(CFLAGS) -nostdlib -T mps2.ld -Wl,--gc-sections,-z,noexecstack $^ -o $@

%.o: %.clif
	clif-mcu compile $< $(MCUFLAGS) -o $@

libmcu.a:
	clif-mcu runtime $(MCUFLAGS) -o $@

run: firmware.elf
	qemu-system-arm -machine mps2-an385 -display none -semihosting -kernel $<

clean:
	$(RM) firmware.elf main.o gcd.o libmcu.a

.PHONY: run clean
