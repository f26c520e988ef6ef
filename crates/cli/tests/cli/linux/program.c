#include <errno.h>
#include <pthread.h>
#include <stdio.h>

extern int shared_count;
extern __thread int exported_local;
extern int (*const table[])(void);
int (*address_of_replaced(void))(void);
int *either(int first);
int early(void), step(int by);
void report(void);

__thread int program_local = 1000;
static __thread char zeroed[64] __attribute__((aligned(32)));
static pthread_barrier_t together;

int replaced(void) { return 42; }

struct job { int by, sum; void *thread; };

static void *work(void *argument) {
  struct job *job = argument;
  program_local += job->by;
  zeroed[job->by] = 1;
  errno = job->by;
  for (int round = 0; round < 3; round++) {
    pthread_barrier_wait(&together);
    job->sum = step(job->by);
  }
  for (int index = 0; index < 64; index++) job->sum += zeroed[index];
  job->sum += exported_local + early() + errno;
  job->thread = __builtin_thread_pointer();
  return (char *)pthread_self();
}

int main(void) {
  pthread_t threads[3];
  struct job jobs[3] = {{1}, {2}, {3}};
  void *selves[3];
  pthread_barrier_init(&together, 0, 3);
  for (int index = 0; index < 3; index++) pthread_create(&threads[index], 0, work, &jobs[index]);
  for (int index = 0; index < 3; index++) pthread_join(threads[index], &selves[index]);
  /* The C library keeps its own record of a thread at one distance from the thread pointer. */
  long distance = (char *)__builtin_thread_pointer() - (char *)pthread_self();
  for (int index = 0; index < 3; index++)
    printf("thread %d: %d %d\n", index, jobs[index].sum,
           (char *)jobs[index].thread - (char *)selves[index] == distance);
  shared_count++;
  *either(0) += 2;
  report();
  printf("main: %d %d %d %.2f\n", program_local, exported_local, early(), shared_count / 4.0);
  printf("same: %d %d %d\n", address_of_replaced() == replaced, table[0] == replaced,
         either(1) == &shared_count);
  return 0;
}
