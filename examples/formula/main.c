int putchar(int);
int report(int);

static void digits(unsigned number) {
    if (number >= 10) digits(number / 10);
    putchar('0' + number % 10);
}

int show(int number) {
    digits(number);
    putchar('\n');
    return number;
}

int main(void) {
    show(report(12));
    return 0;
}
