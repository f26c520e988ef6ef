/* Sorts the words of standard input. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

int main(int argc, char **argv) {
    char word[40], **words = NULL;
    size_t count = 0, letters = 0;
    while (scanf("%39s", word) == 1) {
        words = realloc(words, (count + 1) * sizeof *words);
        words[count++] = strcpy(malloc(strlen(word) + 1), word);
        letters += strlen(word);
    }
    qsort(words, count, sizeof *words, compare);
    for (size_t index = 0; index < count; index++) {
        printf("%3zu %-12s|\n", index, words[index]);
        free(words[index]);
    }
    for (int index = 1; index < argc; index++) printf("[%s]", argv[index]);
    printf(" %s %.3f\n", getenv("SHOP"), (double)letters / count);

    /* The allocator grows the memory for this, and little of it is written. */
    volatile char *sparse = malloc(3 << 20);
    sparse[5] = 1, sparse[2 << 20] = 2;
    fprintf(stderr, "%d %s\n", sparse[5] + sparse[2 << 20], fopen("/missing", "r") ? "open" : "refused");
    return 3;
}
