package trefoil;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks a {@code for} loop whose iterations may run in any order, or at once.
 *
 * <pre>{@code
 * for (@Parallel int i = 0; i < y.length; i++) y[i] += a * x[i];
 * for (@Parallel float v : x) sum += v;
 * }</pre>
 *
 * <p>It is a promise that no iteration touches what another writes, reductions aside. Called as plain
 * Java, the loop runs in order. On a {@link Device} the mark is never ignored: where it stands on anything
 * but the variable of such a loop, the call ends with a {@link KernelException}.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.TYPE_USE)
public @interface Parallel {}
