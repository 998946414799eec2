/* Arm's MPS2 board with the AN386 image, as QEMU emulates it, but with the memory of a small chip. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 128K
  RAM : ORIGIN = 0x20000000, LENGTH = 12K
}
