$ nvidia-smi -q -x
<?xml version="1.0" ?>
<nvidia_smi_log><driver_version>580.65</driver_version><cuda_version>13.0</cuda_version>
<gpu id="00000000:3B:00.0"><product_name>NVIDIA A100</product_name><uuid>GPU-a</uuid>
<product_architecture>Ampere</product_architecture><mig_mode><current_mig>Enabled</current_mig></mig_mode>
<mig_devices><mig_device><index>0</index><gpu_instance_id>1</gpu_instance_id><device_attributes><shared>
<multiprocessor_count>14</multiprocessor_count><copy_engine_count>1</copy_engine_count></shared></device_attributes>
<fb_memory_usage><total>4864 MiB</total></fb_memory_usage></mig_device></mig_devices>
<fb_memory_usage><total>40536 MiB</total></fb_memory_usage></gpu></nvidia_smi_log>
