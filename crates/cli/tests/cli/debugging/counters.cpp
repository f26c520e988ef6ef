volatile int sink;

namespace meter {
struct Base {
    int serial = 41;
    virtual int read() const { return serial; }
};

template <typename T, int Step> class Counter : public Base {
  public:
    static constexpr int step = Step;
    __attribute__((noinline)) T add(const T &amount) {
        T before = total;
        sink = before; // in add
        total += amount * Step;
        sink = total;
        return before;
    }
    int read() const override { return total; }

  private:
    T total = 5;
};

enum class Mode : unsigned char { Idle, Counting = 200 };
Mode mode = Mode::Counting;
Counter<short, 3> counter;
} // namespace meter

int main() {
    short amount = sink + 2;
    return meter::counter.add(amount) + int(meter::mode);
}
