/**
 * Runs plain Java methods on all cores of a processor or on a GPU, with the same bits on each. Start with
 * {@link trefoil.Device}.
 */
package trefoil;
