import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Locale;
import trefoil.Device;
import trefoil.Kept;
import trefoil.KernelException;
import trefoil.Parallel;

/**
 * The prisoner's dilemma on a lattice, for many pairs of parameters at once. Players copy a neighbour who earns more,
 * or go with the majority. Run it with {@code java -cp trefoil.jar Cooperation.java --help}.
 */
public class Cooperation {
    static final byte DEFECT = 0;
    static final byte COOPERATE = 1;

    /** The neighbours lie in these directions. The lattice wraps around. */
    static final int[] DOWN = {-1, 0, 1, 0};
    static final int[] RIGHT = {0, 1, 0, -1};

    /** The sweep goes up to these, from 1 and from 0. */
    static final float MOST_TEMPTATION = 1.6f;
    static final float MOST_CONFORMITY = 0.8f;

    /** The rounds in one call, after which the progress is shown. It is even, so that the boards change back. */
    static final int ROUNDS = 10;

    /**
     * Two cooperators earn 1 each, and a defector earns the temptation from a cooperator. Else nobody earns. The
     * conformity is the chance that a player follows the majority, and not the pay-off.
     */
    record Game(float temptation, float conformity) {
        float payoff(byte own, int cooperators) {
            return own == COOPERATE ? cooperators : temptation * cooperators;
        }
    }

    static int hash(int first, int second) {
        int mixed = (first ^ Integer.rotateLeft(second, 17)) * 0x9e3779b1 ^ second;
        mixed = (mixed ^ mixed >>> 15) * 0x85ebca77;
        return mixed ^ mixed >>> 13;
    }

    /** From 0 to below 1. */
    static float chance(int random) {
        return (random >>> 8) * 0x1p-24f;
    }

    static int wrap(int at, int side) {
        return at < 0 ? at + side : at >= side ? at - side : at;
    }

    static int cooperatorsAround(byte[][] board, int row, int column) {
        int side = board.length;
        return board[wrap(row - 1, side)][column] + board[wrap(row + 1, side)][column]
                + board[row][wrap(column - 1, side)] + board[row][wrap(column + 1, side)];
    }

    /** A player's next strategy. */
    static byte choose(Game game, byte[][] board, int row, int column, int random) {
        byte own = board[row][column];
        int around = cooperatorsAround(board, row, column);
        if (chance(hash(random, 1)) < game.conformity()) {
            return around == 2 ? own : around > 2 ? COOPERATE : DEFECT;
        }
        // The more that a neighbour earns beyond the player, the likelier it is copied.
        int otherRow = wrap(row + DOWN[random & 3], board.length);
        int otherColumn = wrap(column + RIGHT[random & 3], board.length);
        byte other = board[otherRow][otherColumn];
        float lead = game.payoff(other, cooperatorsAround(board, otherRow, otherColumn)) - game.payoff(own, around);
        return chance(random) * 4 * game.temptation() < lead ? other : own;
    }

    /** All players of all games choose at once, in each of {@link #ROUNDS} rounds. */
    static void play(Game[] games, byte[][][] boards, byte[][][] next, int first) {
        int side = boards[0].length;
        for (int round = first; round < first + ROUNDS; round++) {
            for (@Parallel int game = 0; game < games.length; game++) {
                for (@Parallel int row = 0; row < side; row++) {
                    for (@Parallel int column = 0; column < side; column++) {
                        int random = hash((game * side + row) * side + column, round);
                        next[game][row][column] = choose(games[game], boards[game], row, column, random);
                    }
                }
            }
            byte[][][] played = boards;
            boards = next;
            next = played;
        }
    }

    static void count(byte[][][] boards, int[] cooperators) {
        for (@Parallel int game = 0; game < boards.length; game++) {
            int count = 0;
            for (@Parallel byte[] row : boards[game]) {
                for (@Parallel byte strategy : row) count += strategy;
            }
            cooperators[game] = count;
        }
    }

    /** The games have a row for each conformity, and a column for each temptation. */
    record Sweep(int values, int side, int rounds) {
        Game[] games() {
            Game[] games = new Game[values * values];
            float last = values - 1;
            Arrays.setAll(games, at ->
                    new Game(1 + (MOST_TEMPTATION - 1) * (at % values / last), MOST_CONFORMITY * (at / values / last)));
            return games;
        }

        /** Half of the players cooperate at first. */
        byte[][][] boards() {
            byte[][][] boards = new byte[values * values][side][side];
            int player = 0;
            for (byte[][] board : boards) {
                for (byte[] row : board) {
                    for (int column = 0; column < side; column++) row[column] = (byte) (hash(player++, -1) >>> 31);
                }
            }
            return boards;
        }

        /** The cooperators of each game at the end. */
        int[] run(Device device) {
            Game[] games = games();
            byte[][][] boards = boards();
            byte[][][] next = new byte[games.length][side][side];
            int[] cooperators = new int[games.length];
            Kept kept = device.keep(games, boards, next);
            try (kept) {
                for (int done = 0; done < rounds; done += ROUNDS) {
                    int first = done;
                    device.run(() -> play(games, boards, next, first));
                    if (device.rank() == 0) showProgress(done + ROUNDS);
                }
                device.run(() -> count(boards, cooperators));
            }
            return cooperators;
        }

        /** The same, as plain Java. */
        int[] runPlainly() {
            Game[] games = games();
            byte[][][] boards = boards();
            byte[][][] next = new byte[games.length][side][side];
            int[] cooperators = new int[games.length];
            for (int done = 0; done < rounds; done += ROUNDS) {
                play(games, boards, next, done);
                showProgress(done + ROUNDS);
            }
            count(boards, cooperators);
            return cooperators;
        }

        void showProgress(int done) {
            if (System.console() == null) return;
            System.err.printf("round %d of %d%s", done, rounds, done < rounds ? "\r" : "\n");
        }

        /** As SVG. Red is where all defect, and blue where all cooperate. */
        String heatMap(int[] cooperators) {
            StringBuilder cells = new StringBuilder();
            for (int at = 0; at < cooperators.length; at++) {
                double share = (double) cooperators[at] / side / side;
                cells.append(String.format(Locale.ROOT, "<path d='M%d %dh1v1h-1z' fill='%s'/>%n",
                        at % values, values - 1 - at / values, colour(share)));
            }
            return String.format(Locale.ROOT, """
                    <svg xmlns='http://www.w3.org/2000/svg' viewBox='-60 -15 560 460' width='560'
                        font-family='sans-serif' font-size='14' text-anchor='middle'>
                    <rect x='-60' y='-15' width='560' height='460' fill='white'/>
                    <g transform='scale(%f)' shape-rendering='crispEdges'>
                    %s</g>
                    <text x='0' y='418'>1.0</text><text x='400' y='418'>%.1f</text>
                    <text x='200' y='430'>temptation to defect</text>
                    <text x='-18' y='400'>0</text><text x='-18' y='10'>%.1f</text>
                    <text x='-200' y='-30' transform='rotate(-90)'>chance of conforming</text>
                    <linearGradient id='scale' x2='0' y1='1'>
                    <stop stop-color='%s'/><stop offset='0.5' stop-color='%s'/><stop offset='1' stop-color='%s'/>
                    </linearGradient>
                    <rect x='420' width='16' height='400' fill='url(#scale)'/>
                    <text x='462' y='10'>100%%</text><text x='462' y='400'>0%%</text>
                    <text x='-200' y='465' transform='rotate(-90)'>cooperators</text>
                    </svg>
                    """, 400.0 / values, cells, MOST_TEMPTATION, MOST_CONFORMITY, colour(0), colour(0.5), colour(1));
        }
    }

    static String colour(double share) {
        int[] middle = {244, 240, 230};
        int[] end = share < 0.5 ? new int[] {178, 40, 30} : new int[] {25, 85, 165};
        StringBuilder text = new StringBuilder("#");
        for (int channel = 0; channel < 3; channel++) {
            double level = middle[channel] + (end[channel] - middle[channel]) * Math.abs(2 * share - 1);
            text.append(String.format("%02x", Math.round(level)));
        }
        return text.toString();
    }

    static final String USAGE = """
            usage: java -cp trefoil.jar Cooperation.java [OPTION]...
              --device DEVICE  [default: auto]
              --values N       of each parameter, from 2 to 40 [default: 24]
              --side N         the players along a side of a lattice, from 2 to 1000 [default: 64]
              --rounds N       rounded up to a multiple of 10 [default: 500]
              --out FILE       the heat map [default: cooperation.svg]
              --check          also play as plain Java, and compare""";

    static int number(String option, String text, int least, int most) {
        if (!text.matches("\\d{1,9}") || Integer.parseInt(text) < least || Integer.parseInt(text) > most) {
            throw new IllegalArgumentException(option + " takes a number from " + least + " to " + most);
        }
        return Integer.parseInt(text);
    }

    static void run(String[] args) throws IOException {
        String name = "auto";
        Path out = Path.of("cooperation.svg");
        int values = 24;
        int side = 64;
        int rounds = 500;
        boolean checks = false;
        for (int at = 0; at < args.length; at++) {
            String option = args[at];
            if (option.equals("--help")) {
                System.out.println(USAGE);
                return;
            } else if (option.equals("--check")) {
                checks = true;
            } else if (++at == args.length) {
                throw new IllegalArgumentException(option + " is unknown, or lacks its value\n" + USAGE);
            } else {
                switch (option) {
                    case "--device" -> name = args[at];
                    case "--out" -> out = Path.of(args[at]);
                    case "--values" -> values = number(option, args[at], 2, 40);
                    case "--side" -> side = number(option, args[at], 2, 1000);
                    case "--rounds" -> rounds = number(option, args[at], 1, 1_000_000);
                    default -> throw new IllegalArgumentException(option + " is unknown\n" + USAGE);
                }
            }
        }
        Sweep sweep = new Sweep(values, side, Math.floorDiv(rounds + ROUNDS - 1, ROUNDS) * ROUNDS);
        try (Device device = Device.open(name)) {
            long start = System.nanoTime();
            int[] cooperators = sweep.run(device);
            if (device.rank() > 0) return;
            System.out.printf("%d games of %d rounds took %s %.2f s.%n",
                    cooperators.length, sweep.rounds(), device.name(), (System.nanoTime() - start) / 1e9);
            if (checks) {
                start = System.nanoTime();
                if (!Arrays.equals(cooperators, sweep.runPlainly())) throw new AssertionError("plain Java differs");
                System.out.printf("Plain Java gives the same map, in %.2f s.%n", (System.nanoTime() - start) / 1e9);
            }
            Files.writeString(out, sweep.heatMap(cooperators));
            System.out.println("Wrote " + out + ".");
        }
    }

    public static void main(String[] args) {
        try {
            run(args);
        } catch (IllegalArgumentException | KernelException error) {
            System.err.println("error: " + error.getMessage());
            System.exit(1);
        } catch (OutOfMemoryError error) {
            System.err.println("error: the lattices do not fit Java's heap; use fewer --values or a shorter --side");
            System.exit(1);
        } catch (IOException error) {
            System.err.println("error: cannot write the heat map: " + error);
            System.exit(1);
        }
    }
}
