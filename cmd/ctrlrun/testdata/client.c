/* client PORT|PATH prints the replies to a few steps of a one-state policy.
 * client PORT|PATH status prints the status through a silence of a second, and after it.
 * client PATH die sends a population, and is killed half way through sending the next. */
#include "mflq_client.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>

static void die(int signal) {
    (void)signal;
    raise(SIGKILL);
}

static int die_in_mid_write(mflq_client *client) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), agents = 2 * page / sizeof(double);
    double *x = mmap(NULL, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *u = x + agents;
    if (mflq_step(client, x, (uint32_t)agents, NULL, NULL, u) < 0) return 1;
    /* The copy into shared memory stops where the states become unreadable. */
    signal(SIGSEGV, die);
    mprotect(x + agents / 2, page, PROT_NONE);
    return mflq_step(client, x, (uint32_t)agents, NULL, NULL, u);
}

static int follow_status(mflq_client *client) {
    static double x[4000], u[4000];
    printf("%d, ", mflq_status(client));
    printf("%d, ", mflq_step(client, x, 4000, NULL, NULL, u));
    sleep(1);
    printf("%d, ", mflq_status(client));
    mflq_step(client, x, 1, NULL, NULL, u);
    printf("%d", mflq_status(client));
    return 0;
}

static void step_with_a_bad_row(mflq_client *client) {
    const double y[] = {2, NAN, 9}, x_ref[] = {0, 0, 3}, u_ref[] = {1, 0, 0};
    const int64_t ids[] = {7, 8, 9};
    mflq_reading reading = {y, 3, ids, NULL, x_ref, u_ref, 1, 1};
    double u[3];
    uint8_t statuses[3];
    int status = mflq_step_fleet(client, &reading, u, statuses);
    printf("%d %g %g %g %d%d%d, ", status, u[0], u[1], u[2], statuses[0], statuses[1], statuses[2]);
    reading.agents = 1;
    statuses[0] = MFLQ_ROW_UNKNOWN;
    status = mflq_step_fleet(client, &reading, u, statuses);
    printf("%d %g %d", status, u[0], statuses[0]);
}

int main(int argc, char **argv) {
    const double x[] = {2, 6, NAN, -8}, xbar = 4, x_ref = 3;
    double u[2] = {0, 0};
    mflq_client client;
    int status;
    if (argv[1][0] == '/' ? mflq_open_shm(&client, argv[1], 1, 1) : mflq_open_udp(&client, "localhost", argv[1], 1, 1)) return 1;
    client.timeout_ms = 20000;
    if (argc > 2) return strcmp(argv[2], "die") == 0 ? die_in_mid_write(&client) : follow_status(&client);
    status = mflq_step(&client, x, 2, NULL, NULL, u);
    printf("%d %g %g, ", status, u[0], u[1]);
    status = mflq_step(&client, x + 1, 1, &xbar, &x_ref, u);
    printf("%d %g, ", status, u[0]);
    printf("%d, ", mflq_step(&client, x + 2, 1, NULL, NULL, u));
    status = mflq_step(&client, x + 3, 1, NULL, NULL, u);
    printf("%d %g, ", status, u[0]);
    step_with_a_bad_row(&client);
    mflq_close(&client);
    return 0;
}
