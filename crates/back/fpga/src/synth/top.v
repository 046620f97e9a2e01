// The pins of the chip. `pll` comes from ecppll.
module top (
    input wire board_clock,
    input wire uart_receive,
    output wire uart_transmit
);
    wire clock, is_locked;
    pll the_pll (.clkin(board_clock), .clkout0(clock), .locked(is_locked));
    BOARD the_board (.clk(clock), .is_locked(is_locked), .uart_receive(uart_receive), .uart_transmit(uart_transmit));
endmodule
