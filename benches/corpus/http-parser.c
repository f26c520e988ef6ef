/* Parses a chunked request as it would arrive in pieces of many sizes. */
#include "bench.h"
#include "http_parser.h"

static const char request[] =
    "POST /sensors/17/readings?unit=celsius&round=2#latest HTTP/1.1\r\n"
    "Host: gateway.example\r\nUser-Agent: node/1.4 (battery)\r\nAccept: */*\r\n"
    "Connection: keep-alive\r\nContent-Type: text/plain\r\nTransfer-Encoding: chunked\r\n\r\n"
    "a\r\n21.5 21.75\r\n5\r\n 22.0\r\n0\r\n\r\n";

static uint16_t bytes, messages;

static int on_text(http_parser *parser, const char *text, size_t size) {
    bytes += size;
    return 0;
}

static int on_end(http_parser *parser) {
    messages += http_should_keep_alive(parser);
    return 0;
}

int bench_main(void) {
    static const http_parser_settings settings = {
        .on_url = on_text, .on_header_field = on_text, .on_header_value = on_text,
        .on_body = on_text, .on_message_complete = on_end};
    const size_t size = sizeof request - 1;
    http_parser parser;
    http_parser_init(&parser, HTTP_REQUEST);
    for (size_t piece = 8; piece < 48; piece++)
        for (size_t at = 0; at < size; at += piece) {
            size_t count = size - at < piece ? size - at : piece;
            CHECK(http_parser_execute(&parser, &settings, request + at, count) == count);
        }
    CHECK(messages == 40);
    bench_sum32(bytes);
    return 0;
}
