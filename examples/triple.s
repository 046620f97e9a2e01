; Triples each number of an array, and returns the sum of the results.
; trefoil run examples/triple.s triple data=numbers.npy
.version 1
.function triple
.parameter data mut [i32]
.result total i32

.code
    load32     s1, s0, data         ; where the next row starts
    load32     s2, s0, data + 4     ; how many numbers are left
    mov        v1, 0                ; each element's own sum
row:
    ltu        v2, v0, s2           ; the mask: elements that have a number
    loadrow32  v3, s1, 0, v2        ; the others get 0
    mul        v3, v3, 3
    storerow32 v3, s1, v2
    add        v1, v1, v3
    add        s1, s1, 4 * elements
    gtu        s3, s2, elements
    sub        s2, s2, elements
    if         s3, row

    sum        s1, v1
    store32    s1, total
    halt
