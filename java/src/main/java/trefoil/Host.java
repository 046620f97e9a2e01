package trefoil;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks a method that runs on the JVM when a program calls or spawns it, and so may be any Java at all.
 *
 * <p>It takes primitives, arrays of them, channels, strings and objects. It returns nothing, a primitive, a box or a
 * record of those. Its arrays are copies that last for the call. What it throws ends the program, and is thrown by
 * {@link Device#run}. It cannot be called in a parallel loop, and must not use the device that calls it.
 *
 * <p>Only its result, its channels and its array parameters lead back to the program. That has read all fields as it
 * started, and keeps its own copies of the arrays in them. An object that the program has made comes as a new copy.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Host {
    /** {@return whether its arrays are copied back; several tasks may share an array that is not} */
    boolean writes() default true;
}
