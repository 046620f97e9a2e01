// The C interface of a core that Verilator has compiled. INPUTS and OUTPUTS copy its ports.
#include "Vcore.h"
#include "ports.h"
#include <cstdint>
#include <cstring>
#if VM_TRACE
#include <verilated_vcd_c.h>
#endif

#define EXPORT extern "C" __attribute__((visibility("default")))

struct Model {
    VerilatedContext context;
    Vcore core{&context};
#if VM_TRACE
    VerilatedVcdC waveform;
#endif

    void half_cycle(bool clock) {
        core.CLOCK = clock;
        core.eval();
#if VM_TRACE
        context.timeInc(5000);
        if (waveform.isOpen()) waveform.dump(context.time());
#endif
    }
};

EXPORT Model *model_new() {
    Model *model = new Model;
#if VM_TRACE
    model->context.traceEverOn(true);
    model->core.trace(&model->waveform, 99);
#endif
    return model;
}

EXPORT void model_step(Model *model, uint64_t *pins) {
    Vcore &core = model->core;
    INPUTS
    model->half_cycle(false);
    model->half_cycle(true);
    OUTPUTS
}

EXPORT void model_record([[maybe_unused]] Model *model, [[maybe_unused]] const char *path) {
#if VM_TRACE
    path ? model->waveform.open(path) : model->waveform.close();
#endif
}

EXPORT void model_free(Model *model) { delete model; }
