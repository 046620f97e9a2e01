// Adds two arrays: the example of the Accelerator paper.
//   cc add.c $(pkg-config --cflags --libs trefoil) -o add && ./add
#include <stdio.h>
#include <trefoil.h>

int main(void) {
    const size_t size = 5;
    const float first[] = {1.0f, 2.0f, 3.0f, 4.0f, 5.0f};
    const float second[] = {0.1f, 0.2f, 0.3f, 0.4f, 0.5f};
    float sums[5];

    trefoil_device *device = NULL;
    trefoil_array *x = NULL, *y = NULL, *z = NULL;
    int failed = trefoil_device_open("auto", &device) || trefoil_array_from_host(TREFOIL_F32, first, &size, 1, &x) ||
                 trefoil_array_from_host(TREFOIL_F32, second, &size, 1, &y) ||
                 trefoil_array_binary(TREFOIL_ADD, x, y, &z) || trefoil_array_read(device, z, sums, size);

    if (failed) {
        fprintf(stderr, "%s\n", trefoil_error_message());
    } else {
        for (size_t i = 0; i < size; i++) printf("%g%c", (double)sums[i], i + 1 < size ? ' ' : '\n');
    }
    trefoil_array_free(x);
    trefoil_array_free(y);
    trefoil_array_free(z);
    trefoil_device_free(device);
    return failed;
}
