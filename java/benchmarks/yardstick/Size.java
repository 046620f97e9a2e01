package yardstick;

/** The class of device that a problem's size suits. */
enum Size {
    CPU,
    GPU,
    /** Simulated hardware. */
    SIM
}
