package trefoil.random;

import java.util.List;
import java.util.Locale;

/** Java's primitive types. Public because generated callers name them. */
public enum Type {
    BOOLEAN(boolean.class, "Boolean"),
    BYTE(byte.class, "Byte"),
    SHORT(short.class, "Short"),
    CHAR(char.class, "Character"),
    INT(int.class, "Integer"),
    LONG(long.class, "Long"),
    FLOAT(float.class, "Float"),
    DOUBLE(double.class, "Double");

    // Repeats weight the choice.
    static final List<Type> ANY = List.of(BOOLEAN, BYTE, SHORT, CHAR, INT, INT, INT, LONG, LONG, FLOAT, DOUBLE);
    static final List<Type> NUMERIC = ANY.stream().filter(type -> type != BOOLEAN).toList();
    static final List<Type> INTEGRAL = ANY.stream().filter(Type::isIntegral).toList();

    final Class<?> primitive;
    final String box;

    Type(Class<?> primitive, String box) {
        this.primitive = primitive;
        this.box = box;
    }

    boolean isFloating() {
        return this == FLOAT || this == DOUBLE;
    }

    boolean isIntegral() {
        return this != BOOLEAN && !isFloating();
    }

    /** Whether arithmetic promotes it to {@code int}. */
    boolean isNarrow() {
        return this == BYTE || this == SHORT || this == CHAR;
    }

    String cast(String value) {
        return "((" + this + ") " + value + ")";
    }

    /** All bits of a value as an integer, with one pattern for all NaNs. */
    String bits(String value) {
        return switch (this) {
            case BOOLEAN -> "(" + value + " ? 1 : 0)";
            case FLOAT -> "Float.floatToIntBits(" + value + ")";
            case DOUBLE -> "Double.doubleToLongBits(" + value + ")";
            default -> value;
        };
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
