package trefoil.random;

/**
 * Something that generated code can name.
 *
 * @param type its own type, that of its elements, or that which it boxes or maps; null for other objects
 * @param contentsWritable whether the elements of an array may be stored to
 */
record Variable(String name, Kind kind, Type type, Access access, boolean contentsWritable) {
    enum Kind {
        SCALAR,
        /** Such as {@code a[i]} in a loop over {@code a}. It is used like a scalar, but may have aliases. */
        ELEMENT,
        ARRAY,
        MATRIX,
        BOX,
        FUNCTION,
        PAIR,
        NEST,
        SHAPE,
        COLOR,
        PAIRS
    }

    enum Access {
        /** Never assigned, so lambdas may capture it. */
        FINAL,
        READ,
        WRITE
    }

    static Variable scalar(String name, Type type, Access access) {
        return new Variable(name, Kind.SCALAR, type, access, false);
    }

    static Variable array(String name, Type type, Access access) {
        return new Variable(name, Kind.ARRAY, type, access, true);
    }

    boolean isPrimitive() {
        return kind == Kind.SCALAR || kind == Kind.ELEMENT;
    }

    boolean isAssignable() {
        return access == Access.WRITE;
    }

    /** Whether a store to some array of that type may change what this gives. */
    boolean mayAlias(Type element) {
        return type == element && (kind == Kind.ELEMENT || kind == Kind.ARRAY || kind == Kind.MATRIX);
    }

    Variable readOnly() {
        return new Variable(name, kind, type, isAssignable() ? Access.READ : access, false);
    }

    String typeName() {
        return switch (kind) {
            case SCALAR, ELEMENT -> type.toString();
            case ARRAY -> type + "[]";
            case MATRIX -> type + "[][]";
            case BOX -> type.box;
            case FUNCTION -> Lambdas.interfaceOf(type);
            case PAIR -> "Pair";
            case NEST -> "Nest";
            case SHAPE -> "Shape";
            case COLOR -> "Color";
            case PAIRS -> "Pair[]";
        };
    }

    String declaration() {
        return (access == Access.FINAL ? "final " : "") + typeName() + " " + name;
    }
}
