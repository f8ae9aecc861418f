/* A bare UDP echo server on loopback, which prints its port. With an argument, it polls instead of blocking. */
#include <arpa/inet.h>
#include <stdio.h>
#include <sys/socket.h>

int main(int argc, char **argv) {
    static char frame[65536];
    struct sockaddr_in peer = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof peer;
    const int fd = socket(AF_INET, SOCK_DGRAM, 0), flags = argc > 1 && argv[1] ? MSG_DONTWAIT : 0;
    if (bind(fd, (struct sockaddr *)&peer, size) || getsockname(fd, (struct sockaddr *)&peer, &size)) return 1;
    printf("%d\n", ntohs(peer.sin_port));
    fflush(stdout);
    for (;;) {
        const ssize_t length = recvfrom(fd, frame, sizeof frame, flags, (struct sockaddr *)&peer, &size);
        if (length > 0) sendto(fd, frame, length, 0, (struct sockaddr *)&peer, size);
    }
}
