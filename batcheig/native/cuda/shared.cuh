// The block's shared memory, whose size the launch gives.
#pragma once

extern __shared__ __align__(16) unsigned char shared_memory[];
