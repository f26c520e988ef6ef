/* Two workers never yield, so only preemption lets anything else run. */
#include "FreeRTOS.h"
#include "event_groups.h"
#include "queue.h"
#include "semphr.h"
#include "task.h"
#include "timers.h"

void print(const char *text);

static volatile unsigned rounds[2];
static QueueHandle_t ticks;
static SemaphoreHandle_t lock;
static EventGroupHandle_t events;

/* Its sums stay in registers, where a faulty context switch would spoil them. */
static void worker(void *argument) {
    volatile unsigned *count = argument;
    for (;;) {
        unsigned step = count - rounds + 2, sum = 0, squares = 0;
        float real = 0;
        for (volatile unsigned i = 0; i < 500; i++) {
            sum += step;
            squares += sum * sum;
#ifdef __ARM_FP
            real += step;
#endif
        }
        configASSERT(sum == 500 * step && squares == 41791750 * step * step);
#ifdef __ARM_FP
        configASSERT(real == sum);
#endif
        (void)real;
        ++*count;
    }
}

static void on_timer(TimerHandle_t timer) {
    static unsigned number;
    number++;
    configASSERT(xQueueSend(ticks, &number, 0));
    if (number == 3) xTimerStop(timer, 0);
}

/* It has the workers' priority until the supervisor waits for its lock. */
static void holder(void *argument) {
    xSemaphoreTake(lock, portMAX_DELAY);
    xEventGroupSetBits(events, 1);
    while (uxTaskPriorityGet(NULL) != 3) {}
    xSemaphoreGive(lock);
    vTaskDelete(NULL);
}

static void supervisor(void *argument) {
    for (int i = 0; i < 3; i++) {
        unsigned first = rounds[0], second = rounds[1];
        while (rounds[0] == first || rounds[1] == second) vTaskDelay(2);
    }
    print("both workers were preempted\n");

    xTimerStart(xTimerCreate("timer", 3, pdTRUE, NULL, on_timer), 0);
    for (unsigned expected = 1, number; expected <= 3; expected++)
        configASSERT(xQueueReceive(ticks, &number, portMAX_DELAY) && number == expected);
    print("the timer fed the queue\n");

    configASSERT(xTaskCreate(holder, "holder", 256, NULL, 1, NULL));
    xEventGroupWaitBits(events, 1, pdTRUE, pdTRUE, portMAX_DELAY);
    configASSERT(xSemaphoreTake(lock, portMAX_DELAY));
    print("the lock's holder inherited a priority\n");
    finish(0);
}

int main(void) {
    ticks = xQueueCreate(4, sizeof(unsigned));
    lock = xSemaphoreCreateMutex();
    events = xEventGroupCreate();
    for (int i = 0; i < 2; i++) xTaskCreate(worker, "worker", 256, (void *)&rounds[i], 1, NULL);
    xTaskCreate(supervisor, "supervisor", 256, NULL, 3, NULL);
    vTaskStartScheduler();
    return 1;
}
