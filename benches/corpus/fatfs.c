/* Writes, renames, reads and removes files on a small FAT12 volume in memory. */
#include "bench.h"
#include "ff.h"
#include "diskio.h"

enum { SECTOR = 512, SECTORS = 32 };

static BYTE disk[SECTORS][SECTOR];

DSTATUS disk_initialize(BYTE drive) { return 0; }
DSTATUS disk_status(BYTE drive) { return 0; }
DRESULT disk_ioctl(BYTE drive, BYTE command, void *data) { return RES_OK; }
DWORD get_fattime(void) { return 0x4c210000; }

DRESULT disk_read(BYTE drive, BYTE *to, DWORD sector, UINT count) {
    memcpy(to, disk[sector], count * SECTOR);
    return RES_OK;
}

DRESULT disk_write(BYTE drive, const BYTE *from, DWORD sector, UINT count) {
    memcpy(disk[sector], from, count * SECTOR);
    return RES_OK;
}

static void format(void) {
    /* One sector a cluster, one reserved, one table of one sector, and 32 root entries. */
    static const BYTE layout[] = {0, 2, 1, 1, 0, 1, 32, 0, SECTORS, 0, 0xf8, 1, 0};
    disk[0][0] = 0xe9;
    memcpy(disk[0] + 11, layout, sizeof layout);
    memcpy(disk[0] + 54, "FAT12", 5);
    memcpy(disk[0] + 510, "\x55\xaa", 2);
    memcpy(disk[1], "\xf8\xff\xff", 3);
}

int bench_main(void) {
    static FATFS volume;
    static FIL file;
    static BYTE text[37], again[sizeof text];
    char name[] = "log/a.txt", kept[] = "log/a.old";
    UINT done;
    format();
    bench_text(text, sizeof text);
    CHECK(f_mount(&volume, "", 1) == FR_OK && f_mkdir("log") == FR_OK);
    for (int round = 0; round < 12; round++) {
        name[4] = kept[4] = 'a' + round;
        CHECK(f_open(&file, name, FA_CREATE_NEW | FA_WRITE) == FR_OK);
        for (int line = 0; line < 20 + round; line++)
            CHECK(f_write(&file, text, sizeof text, &done) == FR_OK && done == sizeof text);
        CHECK(f_close(&file) == FR_OK && f_rename(name, kept) == FR_OK);
        CHECK(f_open(&file, kept, FA_READ) == FR_OK);
        for (int line = 19; line >= 0; line -= 3) {
            CHECK(f_lseek(&file, line * sizeof text) == FR_OK);
            CHECK(f_read(&file, again, sizeof again, &done) == FR_OK);
            CHECK(memcmp(text, again, sizeof text) == 0);
        }
        CHECK(f_close(&file) == FR_OK);
        CHECK(round % 2 || f_unlink(kept) == FR_OK);
    }
    bench_sum(disk[1], SECTOR);
    return 0;
}
