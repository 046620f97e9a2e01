// The C interface as C programs meet it, with their mistakes. The argument names the device.
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <trefoil.h>
#include <unistd.h>

#define EXPECT(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define OK(call) EXPECT((call) == TREFOIL_OK)
#define FAILS(call, status, text) EXPECT((call) == (status) && strstr(trefoil_error_message(), text))
#define INVALID(call, text) FAILS(call, TREFOIL_ERROR_INVALID, text)

static trefoil_device *device;

static void fail(int line, const char *condition) {
    fprintf(stderr, "interface.c:%d: not %s\nthe last error: %s\n", line, condition, trefoil_error_message());
    exit(1);
}

static int names_line(int line) {
    char place[32];
    snprintf(place, sizeof place, "interface.c:%d: ", line);
    return strstr(trefoil_error_message(), place) != NULL;
}

static trefoil_array *ints(const int32_t *values, size_t len) {
    trefoil_array *array;
    OK(trefoil_array_from_host(TREFOIL_I32, values, &len, 1, &array));
    return array;
}

static void mistakes_are_codes_with_messages(void) {
    trefoil_array *two = ints((int32_t[]){1, 2}, 2), *three = ints((int32_t[]){1, 2, 3}, 3), *out = two, *real;
    INVALID(trefoil_array_binary(TREFOIL_ADD, two, three, &out), "[2] and [3]");
    EXPECT(names_line(__LINE__ - 1) && out == NULL);
    INVALID(trefoil_array_binary(TREFOIL_ADD, two, NULL, &out), "`b` is null");
    INVALID(trefoil_array_binary(TREFOIL_ADD, two, two, NULL), "`out` is null");
    INVALID(trefoil_array_unary((trefoil_op)99, two, &out), "99 is no `trefoil_op`");
    INVALID(trefoil_array_unary((trefoil_op)TREFOIL_MIN, two, &out), "is no `trefoil_op`");
    INVALID(trefoil_array_unary(TREFOIL_ADD, two, &out), "takes 2 operands, not 1");
    INVALID(trefoil_array_unary(TREFOIL_SIN, two, &out), "`sin` takes no elements of type i32");
    INVALID(trefoil_array_ternary(TREFOIL_SELECT, two, two, two, &out), "must be bool");
    INVALID(trefoil_array_scan(two, 0, TREFOIL_ARGMAX, &out), "no scan by `argmax`");
    INVALID(trefoil_array_pow(two, -1, &out), "must fit u32");
    INVALID(trefoil_array_shift(two, (ptrdiff_t[]){1}, 1, TREFOIL_EDGE_CONSTANT, NULL, &out), "`fill` is null");
    INVALID(trefoil_array_reshape(two, (size_t[]){2}, SIZE_MAX, &out), "`shape` cannot have");
    INVALID(trefoil_array_from_host(TREFOIL_I32, "", ((size_t[]){1u << 31, 1u << 31}), 2, &out), "cannot have");
    OK(trefoil_array_cast(two, TREFOIL_F32, &real));
    INVALID(trefoil_array_binary(TREFOIL_MUL, two, real, &out), "not i32 and f32");

    int32_t values[3];
    INVALID(trefoil_array_borrow(TREFOIL_I32, (char *)values + 1, (size_t[]){1}, 1, &out), "not aligned");
    INVALID(trefoil_array_read(device, two, values, 3), "shape [2] cannot be written to 3 elements");
    INVALID(trefoil_array_read(NULL, two, values, 2), "`device` is null");

    trefoil_device *none;
    INVALID(trefoil_device_open("abacus", &none), "abacus");
    trefoil_buffer *huge;
    FAILS(trefoil_buffer_new(device, TREFOIL_F64, NULL, (size_t)1 << 50, &huge), TREFOIL_ERROR_OUT_OF_MEMORY, "memory");
    trefoil_array_free(two), trefoil_array_free(three), trefoil_array_free(real), trefoil_array_free(NULL);
}

static void a_fault_names_the_line_that_built_the_operation(void) {
    trefoil_array *table = ints((int32_t[]){10, 20}, 2), *positions = ints((int32_t[]){1, -1}, 2), *picked;
    const int line = __LINE__ + 1;
    OK(trefoil_array_gather(table, 0, positions, &picked));
    trefoil_array_free(table), trefoil_array_free(positions);
    int32_t values[2];
    FAILS(trefoil_array_read(device, picked, values, 2), TREFOIL_ERROR_FAULT, "the len is 2 but the index is -1");
    EXPECT(names_line(line));
    trefoil_array_free(picked);
}

static void calls_among_the_arguments_do_not_take_the_line(void) {
    trefoil_array *two, *three, *out;
    INVALID(trefoil_array_inner(two = ints((int32_t[]){1, 2}, 2), three = ints((int32_t[]){1, 2, 3}, 3), &out), "[3]");
    EXPECT(names_line(__LINE__ - 1));
    trefoil_array_free(two), trefoil_array_free(three);
}

static void borrowed_memory_is_read_at_each_evaluation(void) {
    int32_t values[] = {1, 2, 3}, reversed[3];
    trefoil_array *lent, *backwards;
    OK(trefoil_array_borrow(TREFOIL_I32, values, (size_t[]){3}, 1, &lent));
    OK(trefoil_array_reverse(lent, 0, &backwards));
    values[0] = 7;
    OK(trefoil_array_read(device, backwards, reversed, 3));
    EXPECT(reversed[0] == 3 && reversed[2] == 7);
    INVALID(trefoil_array_read(device, backwards, values, 3), "overwrite");

    // Results on both sides of the source, and then with one of them a step into it.
    int32_t memory[12] = {0};
    trefoil_array *middle;
    OK(trefoil_array_borrow(TREFOIL_I32, memory + 4, (size_t[]){3}, 1, &middle));
    const trefoil_array *arrays[] = {middle, middle};
    trefoil_data results[] = {{TREFOIL_I32, memory + 7, 3, NULL}, {TREFOIL_I32, memory + 1, 3, NULL}};
    OK(trefoil_array_evaluate(device, arrays, results, 2));
    results[0].host = memory + 6;
    INVALID(trefoil_array_evaluate(device, arrays, results, 2), "overwrite");
    results[0].host = memory + 7, results[1].host = memory + 2;
    INVALID(trefoil_array_evaluate(device, arrays, results, 2), "overwrite");
    trefoil_array_free(middle);
    trefoil_array_free(lent), trefoil_array_free(backwards);
}

static void an_array_keeps_what_its_buffer_held(void) {
    trefoil_buffer *buffer;
    trefoil_array *before;
    int32_t values[3];
    OK(trefoil_buffer_new(device, TREFOIL_I32, ((int32_t[]){1, 2, 3}), 3, &buffer));
    OK(trefoil_array_from_buffer(buffer, &before));
    OK(trefoil_buffer_write(buffer, 1, (int32_t[]){9}, 1));
    OK(trefoil_buffer_read(buffer, 0, values, trefoil_buffer_len(buffer)));
    EXPECT(values[0] == 1 && values[1] == 9 && values[2] == 3);
    INVALID(trefoil_buffer_read(buffer, SIZE_MAX, values, 2), "not within a buffer of length 3");
    trefoil_buffer_free(buffer);
    OK(trefoil_array_read(device, before, values, 3));
    EXPECT(values[1] == 2);
    trefoil_array_free(before);
}

static const char *const SCALE = "version 1\n"
                                 "fn @scale(%by: i32, %x: [i32], %out: mut [i32]) -> i32, u64 {\n"
                                 "    %n = len %x\n"
                                 "    %sum = parallel %i in 0..%n (add 0i32) {\n"
                                 "        %v = load %x[%i]  %scaled = mul %v, %by\n"
                                 "        store %out[%i], %scaled\n"
                                 "        yield %scaled\n"
                                 "    }\n"
                                 "    return %sum, %n\n"
                                 "}\n";

static void programs_take_scalars_host_memory_and_buffers(void) {
    trefoil_program *program;
    INVALID(trefoil_program_parse(SCALE, "grow", &program), "no function `grow`; it has `scale`");
    INVALID(trefoil_program_parse("version 1\nfn oops", "oops", &program), "<source>:2");
    INVALID(trefoil_program_load("missing.tir", "scale", &program), "cannot read missing.tir");
    FILE *file = fopen("scale.tir", "w");
    EXPECT(file && fputs("\xef\xbb\xbf", file) >= 0 && fputs(SCALE, file) >= 0 && fclose(file) == 0);
    OK(trefoil_program_load("scale.tir", "scale", &program));

    int32_t by = 3, x[] = {1, 2, 4}, sum = 0;
    uint64_t count = 0;
    trefoil_buffer *out;
    OK(trefoil_buffer_new(device, TREFOIL_I32, NULL, 3, &out));
    trefoil_data arguments[] = {{TREFOIL_I32, &by, 1, NULL}, {TREFOIL_I32, x, 3, NULL}, {.buffer = out}};
    const trefoil_data results[] = {{TREFOIL_I32, &sum, 1, NULL}, {TREFOIL_U64, &count, 1, NULL}};
    OK(trefoil_program_run(device, program, arguments, 3, results, 2));
    OK(trefoil_buffer_read(out, 0, x, 3));
    EXPECT(sum == 21 && count == 3 && x[2] == 12);

    INVALID(trefoil_program_run(device, program, arguments, 2, results, 2), "arguments of `scale` is 3, not 2");
    INVALID(trefoil_program_run(device, program, arguments, 3, NULL, 0), "results of `scale` is 2, not 0");
    arguments[1].type = TREFOIL_F32;
    INVALID(trefoil_program_run(device, program, arguments, 3, results, 2), "arguments[1] must have the type i32");
    arguments[1].buffer = out;
    INVALID(trefoil_program_run(device, program, arguments, 3, results, 2), "overlaps");
    arguments[1] = (trefoil_data){TREFOIL_I32, x, 2, NULL};
    arguments[2] = (trefoil_data){TREFOIL_I32, x + 1, 2, NULL};
    INVALID(trefoil_program_run(device, program, arguments, 3, results, 2), "overlaps");
    arguments[2] = (trefoil_data){TREFOIL_I32, x + 2, 1, NULL};
    FAILS(trefoil_program_run(device, program, arguments, 3, results, 2), TREFOIL_ERROR_FAULT, "scale.tir:6");
    trefoil_buffer_free(out), trefoil_program_free(program);
}

// This program is linked with -ffast-math, which makes the processor flush subnormals.
static void the_callers_float_mode_changes_nothing(void) {
    const uint32_t least = 1;
    uint32_t twice = 0;
    trefoil_array *tiny, *sum;
    OK(trefoil_array_from_host(TREFOIL_F32, &least, (size_t[]){1}, 1, &tiny));
    OK(trefoil_array_binary(TREFOIL_ADD, tiny, tiny, &sum));
    OK(trefoil_array_read(device, sum, &twice, 1));
    EXPECT(twice == 2);
    volatile float small = 1e-30f, flushed = small * 1e-10f;
    memcpy(&twice, (const float *)&flushed, sizeof twice);
    EXPECT(twice == 0);
    trefoil_array_free(tiny), trefoil_array_free(sum);
}

static void *sum_own_range(void *len) {
    for (int round = 0; round < 50; round++) {
        trefoil_array *range, *sum, *wrong;
        uint64_t total = 0, n = *(size_t *)len;
        char extent[32];
        snprintf(extent, sizeof extent, "[%d]", (int)n);
        OK(trefoil_array_range(TREFOIL_U64, n, &range));
        INVALID(trefoil_array_reverse(range, 1, &wrong), extent);
        OK(trefoil_array_reduce(range, TREFOIL_SUM, &sum));
        OK(trefoil_array_read(device, sum, &total, 1));
        EXPECT(total == n * (n - 1) / 2);
        trefoil_array_free(range), trefoil_array_free(sum);
    }
    return NULL;
}

static void threads_get_their_own_answers_and_errors(void) {
    pthread_t threads[4];
    size_t lens[] = {10, 200, 3000, 40000};
    for (int i = 0; i < 4; i++) EXPECT(pthread_create(&threads[i], NULL, sum_own_range, &lens[i]) == 0);
    for (int i = 0; i < 4; i++) EXPECT(pthread_join(threads[i], NULL) == 0);
}

static trefoil_status reduce_range(trefoil_device *where, trefoil_reduction how, uint64_t *result) {
    trefoil_array *range, *reduced;
    OK(trefoil_array_range(TREFOIL_U64, 3000000, &range));
    OK(trefoil_array_reduce(range, how, &reduced));
    trefoil_status status = trefoil_array_read(where, reduced, result, 1);
    trefoil_array_free(range), trefoil_array_free(reduced);
    return status;
}

static void a_forked_child_opens_a_device_and_frees_its_parents(const char *name) {
    uint64_t greatest = 0;
    int status;
    OK(reduce_range(device, TREFOIL_MAX, &greatest));
    if (fork() == 0) {
        trefoil_device *own;
        alarm(120);
        OK(trefoil_device_open(name, &own));
        OK(reduce_range(own, TREFOIL_MAX, &greatest));
        trefoil_device_free(device), trefoil_device_free(own);
        _exit(greatest != 2999999);
    }
    EXPECT(wait(&status) > 0 && status == 0);
}

// It is registered before LLVM is loaded, and so runs after LLVM's own destructors.
static void evaluating_at_exit_works_or_is_refused(void) {
    uint64_t position = 0;
    trefoil_status status = reduce_range(device, TREFOIL_ARGMAX, &position);
    EXPECT(status == TREFOIL_OK ? position == 2999999 : strstr(trefoil_error_message(), "process exits") != NULL);
    trefoil_device_free(device);
}

int main(int count, char **arguments) {
    EXPECT(count == 2 && strchr(trefoil_version(), '.'));
    atexit(evaluating_at_exit_works_or_is_refused);
    OK(trefoil_device_open(arguments[1], &device));
    EXPECT(strcmp(trefoil_device_name(device), arguments[1]) == 0);
    mistakes_are_codes_with_messages();
    a_fault_names_the_line_that_built_the_operation();
    calls_among_the_arguments_do_not_take_the_line();
    borrowed_memory_is_read_at_each_evaluation();
    an_array_keeps_what_its_buffer_held();
    programs_take_scalars_host_memory_and_buffers();
    the_callers_float_mode_changes_nothing();
    threads_get_their_own_answers_and_errors();
    a_forked_child_opens_a_device_and_frees_its_parents(arguments[1]);
    uint64_t launches = 0;
    OK(trefoil_device_stat(device, TREFOIL_STAT_LAUNCHES, &launches));
    EXPECT(launches >= 200);
    return 0;
}
