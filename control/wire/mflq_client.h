/* A client of `ctrlrun run`, over UDP or shared memory. C99 or C++, for GCC or
 * Clang on a little-endian POSIX host. A step allocates nothing. Under a strict
 * -std=c99, include this file before any other.
 *
 *     mflq_client client;
 *     if (mflq_open_udp(&client, "127.0.0.1", "7410", states, inputs) != 0) ...
 *     int status = mflq_step(&client, x, agents, NULL, NULL, u);
 *     if (status < 0) ...
 *     mflq_close(&client);
 */
#ifndef MFLQ_CLIENT_H
#define MFLQ_CLIENT_H

#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sched.h>
#include <stdint.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* What mflq_step and mflq_status return. u holds inputs only when this is not negative. */
enum {
    MFLQ_OK = 0,
    MFLQ_CLAMPED = 1,   /* some row is not MFLQ_ROW_OK */
    MFLQ_FAILSAFE = 2,  /* u is the safe output */
    MFLQ_ERROR = -1,    /* errno says why */
    MFLQ_TIMEOUT = -2,
    MFLQ_REJECTED = -3  /* the daemon's log says why */
};

/* How one row was served. */
enum { MFLQ_ROW_OK, MFLQ_ROW_CLAMPED, MFLQ_ROW_COASTING, MFLQ_ROW_STRAY, MFLQ_ROW_FAILSAFE, MFLQ_ROW_UNKNOWN };

/* What mflq_step_fleet is given. Zero it first: all but y and agents may stay so. */
typedef struct {
    const double *y; /* a row of sensors for each agent; one without a reading has a NaN in its row */
    uint32_t agents;
    const int64_t *ids;          /* tell the agents apart from step to step; NULL means their places */
    const double *xbar;          /* the mean state of a wider population; NULL means the rows' mean */
    const double *x_ref, *u_ref; /* for this step alone; NULL means the policy's */
    int x_ref_each, u_ref_each;  /* that reference has a row for each agent, and not one for all */
} mflq_reading;

/* A request's flags. That of a reference, doubled, says that it has a row for each agent. */
enum { MFLQ_XBAR_ = 1, MFLQ_X_REF_ = 2, MFLQ_U_REF_ = 8, MFLQ_IDS_ = 32, MFLQ_WANTS_STATUSES_ = 64, MFLQ_MISSED_REPLY_ = 128 };
/* A request is a header, y, xbar, x_ref, u_ref and ids. A reply is a header, u and statuses. */
enum { MFLQ_REQUEST_PARTS_ = 6, MFLQ_REPLY_PARTS_ = 3 };

typedef struct {
    int timeout_ms; /* how long to wait for a reply; opening sets 1000 */
    uint32_t swaps; /* how many times the policy had been swapped, at the last reply */
    uint32_t states; /* the length of xbar and of a row of x_ref; opening sets the sensors, so set it if the policy has a C */

    /* The rest is private. */
    int fd, status, missed;
    uint32_t sensors, inputs, rows;
    uint64_t sequence, seen;
    uint64_t answered; /* the number of the last reply with inputs, or the first to be sent */
    unsigned char *memory;
    size_t size;
    uint64_t *request, *reply; /* each slot's stamp; its frame follows */
} mflq_client;

typedef struct {
    char magic[4];
    uint8_t version, code;
    uint16_t width;
    uint32_t rows, swaps;
    uint64_t sequence;
} mflq_header;

static inline int64_t mflq_now_(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline void mflq_init_(mflq_client *c, uint32_t sensors, uint32_t inputs) {
    memset(c, 0, sizeof *c);
    c->timeout_ms = 1000;
    c->fd = -1;
    c->sensors = c->states = sensors;
    c->inputs = inputs;
    /* Counting from the clock keeps the numbers rising across a restart. */
    c->sequence = (uint64_t)mflq_now_(CLOCK_REALTIME);
    c->answered = c->sequence + 1;
    c->status = MFLQ_TIMEOUT;
}

static inline void mflq_close(mflq_client *c) {
    if (c->memory) munmap(c->memory, c->size);
    if (c->fd >= 0) close(c->fd);
    c->memory = NULL;
    c->fd = -1;
}

static inline int mflq_abandon_(mflq_client *c, int why) {
    mflq_close(c);
    errno = why;
    return MFLQ_ERROR;
}

/* Both ways to open return 0, or MFLQ_ERROR with errno set. sensors is the states, unless the policy has a C. */
static inline int mflq_open_udp(mflq_client *c, const char *host, const char *port, uint32_t sensors, uint32_t inputs) {
    struct addrinfo hints, *found, *choice;
    int why;
    mflq_init_(c, sensors, inputs);
    memset(&hints, 0, sizeof hints);
    hints.ai_socktype = SOCK_DGRAM;
    if (getaddrinfo(host, port, &hints, &found) != 0) return mflq_abandon_(c, EADDRNOTAVAIL);
    /* Like the daemon, take a name's IPv4 address if it has one. */
    for (choice = found; choice->ai_family != AF_INET && choice->ai_next;) choice = choice->ai_next;
    c->fd = socket(choice->ai_family, SOCK_DGRAM, 0);
    why = c->fd >= 0 && connect(c->fd, choice->ai_addr, choice->ai_addrlen) == 0 ? 0 : errno;
    freeaddrinfo(found);
    return why ? mflq_abandon_(c, why) : 0;
}

/* errno is EBUSY if the daemon has a client, and EINVAL if the file or the sizes are wrong. */
static inline int mflq_open_shm(mflq_client *c, const char *path, uint32_t sensors, uint32_t inputs) {
    struct { char magic[8]; uint32_t sensors, inputs, rows, reply_offset; } region;
    struct stat file;
    void *memory;
    mflq_init_(c, sensors, inputs);
    c->fd = open(path, O_RDWR | O_CLOEXEC);
    if (c->fd < 0 || fstat(c->fd, &file) != 0) return mflq_abandon_(c, errno);
    if (read(c->fd, &region, sizeof region) != (ssize_t)sizeof region || memcmp(region.magic, "MFLQSHM1", 8) != 0 ||
        region.sensors != sensors || region.inputs != inputs ||
        (uint64_t)file.st_size < region.reply_offset + 32 + 8 * (uint64_t)region.rows * inputs)
        return mflq_abandon_(c, EINVAL);
    if (flock(c->fd, LOCK_EX | LOCK_NB) != 0) return mflq_abandon_(c, EBUSY);
    c->size = (size_t)file.st_size;
    memory = mmap(NULL, c->size, PROT_READ | PROT_WRITE, MAP_SHARED, c->fd, 0);
    if (memory == MAP_FAILED) return mflq_abandon_(c, errno);
    c->memory = (unsigned char *)memory;
    c->rows = region.rows;
    c->request = (uint64_t *)memory + 128 / 8;
    c->reply = (uint64_t *)memory + region.reply_offset / 8;
    return 0;
}

/* Notes a frame that no step awaits, and returns whether it repeats the last reply. */
static inline int mflq_overhear_(mflq_client *c, const mflq_header *header) {
    if (header->code == MFLQ_FAILSAFE && header->sequence >= c->answered) c->status = MFLQ_FAILSAFE;
    return header->sequence == c->answered;
}

/* Copies the reply slot's frame into so many parts, and returns the frame's length, or 0 if none is new and whole.
 * A slot's stamp counts in its low half, which is odd during a write, and has the frame's length in its high half. */
static inline ssize_t mflq_read_slot_(mflq_client *c, const struct iovec *reply, int parts) {
    const uint64_t stamp = __atomic_load_n(c->reply, __ATOMIC_ACQUIRE);
    size_t done = 0;
    int part;
    if (stamp == c->seen || stamp % 2 != 0) return 0;
    for (part = 0; part < parts && reply[part].iov_len && done + reply[part].iov_len <= stamp >> 32; done += reply[part++].iov_len)
        memcpy(reply[part].iov_base, (const char *)(c->reply + 1) + done, reply[part].iov_len);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (__atomic_load_n(c->reply, __ATOMIC_RELAXED) != stamp) return 0;
    c->seen = stamp;
    return (ssize_t)(stamp >> 32);
}

/* Reads the frames that have come unasked, and counts the repeats of the last reply. */
static inline int mflq_catch_up_(mflq_client *c) {
    mflq_header header;
    const struct iovec reply = {&header, sizeof header};
    int repeats = 0;
    if (c->memory) return mflq_read_slot_(c, &reply, 1) >= (ssize_t)sizeof header ? mflq_overhear_(c, &header) : 0;
    while (recv(c->fd, &header, sizeof header, MSG_DONTWAIT) == (ssize_t)sizeof header) repeats += mflq_overhear_(c, &header);
    return repeats;
}

/* The two exchanges return the reply's length, or a failure. */
static inline ssize_t mflq_exchange_udp_(mflq_client *c, struct iovec *request, struct iovec *reply) {
    const mflq_header *header = (const mflq_header *)reply[0].iov_base;
    const int64_t deadline = mflq_now_(CLOCK_MONOTONIC) + (int64_t)c->timeout_ms * 1000000;
    struct pollfd readable = {c->fd, POLLIN, 0};
    int64_t left;
    if (writev(c->fd, request, MFLQ_REQUEST_PARTS_) < 0) return MFLQ_ERROR;
    while ((left = deadline - mflq_now_(CLOCK_MONOTONIC)) > 0) {
        ssize_t length;
        if (poll(&readable, 1, (int)(left / 1000000) + 1) < 1) continue;
        if ((length = readv(c->fd, reply, MFLQ_REPLY_PARTS_)) < 0) return MFLQ_ERROR;
        if (length < (ssize_t)sizeof *header) continue;
        if (header->sequence == c->sequence) return length;
        mflq_overhear_(c, header);
    }
    return MFLQ_TIMEOUT;
}

static inline ssize_t mflq_exchange_shm_(mflq_client *c, struct iovec *request, struct iovec *reply) {
    mflq_header *header = (mflq_header *)reply[0].iov_base;
    const uint32_t writing = (uint32_t)__atomic_load_n(c->request, __ATOMIC_RELAXED) | 1;
    uint64_t length = 0, tries;
    int64_t start = 0;
    int part;
    mflq_catch_up_(c); /* the reply will overwrite what is there */
    __atomic_store_n(c->request, writing, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    for (part = 0; part < MFLQ_REQUEST_PARTS_; length += request[part++].iov_len)
        if (request[part].iov_len) memcpy((char *)(c->request + 1) + length, request[part].iov_base, request[part].iov_len);
    __atomic_store_n(c->request, length << 32 | (uint32_t)(writing + 1), __ATOMIC_RELEASE);

    for (tries = 1;; tries++) {
        const ssize_t got = mflq_read_slot_(c, reply, MFLQ_REPLY_PARTS_);
        if (got && header->sequence == c->sequence) return got;
        if (got) mflq_overhear_(c, header);
        if (tries % 4096 == 0) {
            const int64_t now = mflq_now_(CLOCK_MONOTONIC);
            const struct timespec nap = {0, 50000};
            if (!start) start = now;
            if (now - start > (int64_t)c->timeout_ms * 1000000) return MFLQ_TIMEOUT;
            if (now - start < 2000000) sched_yield();
            else nanosleep(&nap, NULL);
        }
    }
}

/* A failed step does not end a failsafe. */
static inline int mflq_fail_(mflq_client *c, int why) {
    if (c->status != MFLQ_FAILSAFE) c->status = why;
    return why;
}

/* Sends a reading, and waits for the inputs u, one row an agent. Unless it is NULL, statuses gets
 * an MFLQ_ROW_ value for each agent: MFLQ_ROW_UNKNOWN if u left no room for them in a datagram. */
static inline int mflq_step_fleet(mflq_client *c, const mflq_reading *r, double *u, uint8_t *statuses) {
    const size_t agents = r->agents, state = sizeof(double) * c->states, input = sizeof(double) * c->inputs;
    const int flags = (r->xbar ? MFLQ_XBAR_ : 0) | (r->x_ref ? MFLQ_X_REF_ << !!r->x_ref_each : 0) | (r->u_ref ? MFLQ_U_REF_ << !!r->u_ref_each : 0) |
                      (r->ids ? MFLQ_IDS_ : 0) | (statuses ? MFLQ_WANTS_STATUSES_ : 0) | (c->missed ? MFLQ_MISSED_REPLY_ : 0);
    mflq_header sent = {{'M', 'F', 'L', 'Q'}, 1, (uint8_t)flags, (uint16_t)c->sensors, r->agents, c->states | c->inputs << 16, ++c->sequence};
    mflq_header got = sent;
    struct iovec request[MFLQ_REQUEST_PARTS_] = {
        {&sent, sizeof sent},
        {(void *)r->y, sizeof(double) * c->sensors * agents},
        {(void *)r->xbar, r->xbar ? state : 0},
        {(void *)r->x_ref, r->x_ref ? state * (r->x_ref_each ? agents : 1) : 0},
        {(void *)r->u_ref, r->u_ref ? input * (r->u_ref_each ? agents : 1) : 0},
        {(void *)r->ids, r->ids ? sizeof(int64_t) * agents : 0}};
    struct iovec reply[MFLQ_REPLY_PARTS_] = {{&got, sizeof got}, {u, input * agents}, {statuses, statuses ? agents : 0}};
    const size_t bare = sizeof got + input * agents;
    size_t size = 0;
    ssize_t length;
    int part;
    for (part = 1; part < MFLQ_REQUEST_PARTS_; part++) size += request[part].iov_len;
    if (c->fd < 0 || (c->memory && (agents > c->rows || size > sizeof(double) * c->sensors * (c->rows + (size_t)2)))) {
        errno = c->fd < 0 ? EBADF : EMSGSIZE;
        return MFLQ_ERROR;
    }
    length = c->memory ? mflq_exchange_shm_(c, request, reply) : mflq_exchange_udp_(c, request, reply);
    c->missed = length < 0;
    if (length < 0) return mflq_fail_(c, (int)length);
    c->swaps = got.swaps;
    if (got.code > MFLQ_FAILSAFE) return mflq_fail_(c, MFLQ_REJECTED);
    if (got.width != c->inputs || ((size_t)length != bare && (size_t)length != bare + reply[2].iov_len)) {
        errno = EPROTO;
        return mflq_fail_(c, MFLQ_ERROR);
    }
    if (statuses && (size_t)length == bare)
        memset(statuses, got.code == MFLQ_OK ? MFLQ_ROW_OK : got.code == MFLQ_FAILSAFE ? MFLQ_ROW_FAILSAFE : MFLQ_ROW_UNKNOWN, agents);
    c->answered = c->sequence;
    c->status = got.code;
    return got.code;
}

/* mflq_step_fleet for the readings x alone, with a mean and one reference that may each be NULL. */
static inline int mflq_step(mflq_client *c, const double *x, uint32_t agents, const double *xbar, const double *x_ref, double *u) {
    const mflq_reading reading = {x, agents, NULL, xbar, x_ref, NULL, 0, 0};
    return mflq_step_fleet(c, &reading, u, NULL);
}

/* Says how things stand now: MFLQ_FAILSAFE from when the daemon sends the safe output, asked
 * or not, until a step gets the policy's inputs, and otherwise what the last step returned, or
 * MFLQ_TIMEOUT before the first. A client two ticks behind a daemon with a rate waits for the next. */
static inline int mflq_status(mflq_client *c) {
    struct pollfd readable = {c->fd, POLLIN, 0};
    int ready;
    /* A full socket drops the newest frames, so a queue of repeats may hide a failsafe. */
    if (c->fd < 0 || mflq_catch_up_(c) < 2 || c->status == MFLQ_FAILSAFE) return c->status;
    do ready = poll(&readable, 1, c->timeout_ms);
    while (ready < 0 && errno == EINTR);
    if (ready < 1) c->status = MFLQ_TIMEOUT;
    mflq_catch_up_(c);
    return c->status;
}

#endif
