// The switches between translated code and the engine's C code. switch.h describes each.
#include "tracer/native/layout.h"

#define REGISTER(number) (THREAD_REGISTERS + 8 * (number))

.macro entry name
    .globl \name
    .hidden \name
\name:
.endm

.macro each_register operation
    \operation %rax, 0
    \operation %rcx, 1
    \operation %rdx, 2
    \operation %rbx, 3
    \operation %rsp, 4
    \operation %rbp, 5
    \operation %rsi, 6
    \operation %rdi, 7
    \operation %r8, 8
    \operation %r9, 9
    \operation %r10, 10
    \operation %r12, 12
    \operation %r13, 13
    \operation %r14, 14
    \operation %r15, 15
.endm

.macro save register, number
    mov \register, REGISTER(\number)(%r11)
.endm

.macro load register, number
    mov REGISTER(\number)(%r11), \register
.endm

    .text
entry switch_to_engine
    mov %r11, %gs:BANK_TOTAL
    mov %gs:BANK_THREAD, %r11
    each_register save
    mov %gs:BANK_R11, %rax
    save %rax, 11
    mov THREAD_STACK(%r11), %rsp
    pushfq
    popq THREAD_FLAGS(%r11)
    rdfsbase %rax
    mov %rax, THREAD_FS(%r11)
    mov THREAD_VECTORS(%r11), %rcx
    mov vector_state_mask(%rip), %eax
    xor %edx, %edx
    xsave64 (%rcx)
entry switch_to_dispatcher
    mov %gs:BANK_THREAD, %rdi
    mov THREAD_STACK(%rdi), %rsp
    mov engine_fs(%rip), %rax
    wrfsbase %rax
    pushq $0 // Clears the direction and alignment-check flags.
    popfq
    call dispatch

// Nothing from here on changes the Thread, so a signal can send us back to the dispatcher.
entry resume_start
    mov %rax, %gs:BANK_RESUME
    mov %gs:BANK_THREAD, %r11
    cmpl $0, THREAD_INTERRUPTED(%r11)
    jne switch_to_dispatcher
    mov THREAD_VECTORS(%r11), %rcx
    mov vector_state_mask(%rip), %eax
    xor %edx, %edx
    xrstor64 (%rcx)
    mov THREAD_FS(%r11), %rax
    wrfsbase %rax
    load %rax, 11
    mov %rax, %gs:BANK_R11
    pushq THREAD_FLAGS(%r11)
    popfq
    each_register load
    mov %gs:BANK_TOTAL, %r11
    jmp *%gs:BANK_RESUME
entry resume_end

entry program_syscall
    mov %rdi, %rax
    mov 0(%rsi), %rdi
    mov 16(%rsi), %rdx
    mov 24(%rsi), %r10
    mov 32(%rsi), %r8
    mov 40(%rsi), %r9
    mov 8(%rsi), %rsi
entry syscall_window_start
    mov %gs:BANK_THREAD, %r11
    cmpl $0, THREAD_INTERRUPTED(%r11)
    jne syscall_abandoned
    syscall
entry syscall_window_end
    ret
entry syscall_abandoned
    mov $SYSCALL_NOT_MADE, %rax
    ret

entry copy_checked
    mov %rdx, %rcx
entry copy_instruction
    rep movsb
    mov $1, %eax
    ret
entry copy_failed
    xor %eax, %eax
    ret

entry clone_thread
    mov %rcx, %r10
    mov %rsi, %r9
    mov THREAD_STACK(%rsi), %rsi
    mov $56, %eax // SYS_clone
    syscall
    test %rax, %rax
    jz 1f
    ret
1:  mov %r9, %rdi
    call thread_begin
    jmp switch_to_dispatcher

entry clone_helper
    mov %rdx, %r9
    mov $56, %eax // SYS_clone
    mov %rcx, %rdx
    mov %rcx, %r10
    syscall
    test %rax, %rax
    jz 1f
    ret
1:  call *%r9
    xor %edi, %edi
    mov $60, %eax // SYS_exit
    syscall

entry exit_thread
    movl $1, THREAD_RELEASED(%rdi)
    mov %esi, %edi
    mov $60, %eax // SYS_exit
    syscall

entry return_from_signal
    mov $15, %eax // SYS_rt_sigreturn
    syscall

    .section .note.GNU-stack, "", @progbits
