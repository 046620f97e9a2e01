package trefoil;

import java.lang.invoke.MethodType;
import java.lang.ref.Reference;
import java.lang.reflect.Field;
import java.lang.reflect.RecordComponent;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.LongFunction;

/** Turns boxes and records into the bits of their primitives, a word for each, and back. */
final class Items {
    static final String IS_NULL = "a value that travels is null, or holds null";
    /** At all depths. The front end has the same limit. */
    private static final int MAX_COMPONENTS = 64;

    private static final Map<String, LongFunction<Object>> PRIMITIVES = Map.of(
            "boolean", word -> (word & 1) != 0,
            "byte", word -> (byte) word,
            "short", word -> (short) word,
            "char", word -> (char) word,
            "int", word -> (int) word,
            "long", word -> word,
            "float", word -> Float.intBitsToFloat((int) word),
            "double", Double::longBitsToDouble);

    private static final ClassValue<Items> KNOWN = new ClassValue<>() {
        @Override
        protected Items computeValue(Class<?> type) {
            return new Items(type, type, new int[1]);
        }
    };

    /** How many words a value has. */
    final int words;

    /** Null for a record. */
    private final LongFunction<Object> primitive;
    private final List<Field> fields = new ArrayList<>();
    private final List<Items> parts = new ArrayList<>();
    private final Class<?> type;
    private final long mould;

    private Items(Class<?> type, Class<?> whole, int[] components) {
        this.type = type;
        primitive = PRIMITIVES.get(MethodType.methodType(type).unwrap().returnType().getName());
        if (primitive != null) {
            words = 1;
            mould = 0;
            return;
        }
        if (!type.isRecord() || (components[0] += type.getRecordComponents().length) > MAX_COMPONENTS) {
            throw new IllegalArgumentException("a `" + whole.getTypeName() + "` cannot travel as a value; use a box,"
                    + " or a record of up to " + MAX_COMPONENTS + " primitives, boxes and such records");
        }
        try {
            for (RecordComponent component : type.getRecordComponents()) {
                fields.add(type.getDeclaredField(component.getName()));
                parts.add(new Items(component.getType(), whole, components));
            }
        } catch (ReflectiveOperationException impossible) {
            throw new IllegalStateException(impossible);
        }
        if (!fields.stream().allMatch(Field::trySetAccessible)) {
            throw new IllegalArgumentException("the module of `" + type.getName() + "` must open it to `trefoil`");
        }
        words = parts.stream().mapToInt(part -> part.words).sum();
        String[] names = fields.stream().map(Field::getName).toArray(String[]::new);
        String[] types = fields.stream().map(field -> field.getType().descriptorString()).toArray(String[]::new);
        NativeLibrary.load();
        mould = Native.newMould(type, names, types);
        Handles.freeWith(this, mould);
    }

    static Items of(Class<?> type) {
        return KNOWN.get(type);
    }

    long[] takeApart(Object value) {
        LongBuffer bits = LongBuffer.allocate(words);
        try {
            write(value, bits);
        } catch (IllegalAccessException impossible) {
            throw new IllegalStateException(impossible);
        }
        return bits.array();
    }

    private void write(Object value, LongBuffer bits) throws IllegalAccessException {
        Objects.requireNonNull(value, IS_NULL);
        if (primitive != null) bits.put(bitsOf(value));
        for (int i = 0; i < parts.size(); i++) parts.get(i).write(fields.get(i).get(value), bits);
    }

    private static long bitsOf(Object box) {
        if (box instanceof Boolean truth) return truth ? 1 : 0;
        if (box instanceof Character character) return character;
        if (box instanceof Byte number) return Byte.toUnsignedLong(number);
        if (box instanceof Short number) return Short.toUnsignedLong(number);
        if (box instanceof Integer number) return Integer.toUnsignedLong(number);
        if (box instanceof Float number) return Integer.toUnsignedLong(Float.floatToRawIntBits(number));
        return box instanceof Double number ? Double.doubleToRawLongBits(number) : (Long) box;
    }

    Object putTogether(LongBuffer bits) {
        if (primitive != null) return primitive.apply(bits.get());
        long[] numbers = new long[parts.size()];
        Object[] references = new Object[parts.size()];
        for (int i = 0; i < parts.size(); i++) {
            if (fields.get(i).getType().isPrimitive()) numbers[i] = bits.get();
            else references[i] = parts.get(i).putTogether(bits);
        }
        try {
            // Its constructor has run for the sender, and might change the components again.
            return Native.assemble(mould, type, numbers, references);
        } finally {
            Reference.reachabilityFence(this);
        }
    }
}
