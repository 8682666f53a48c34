#pragma once

#error "hip-rt has no tensor-core intrinsics"
